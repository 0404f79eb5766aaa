"""The size and speed of the saved inspector, for a hang of 5 million threads. Needs Chromium.

python benchmarks/inspector.py [--backend gpu|cpu]
"""

import argparse
import contextlib
import io
import shutil
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import cudadbg

SOURCE = (Path(__file__).parents[1] / "tests/programs/polls/phase_gate.cu").read_text()
# While the host is busy the hang cannot be proven, so the launch runs until its deadline.
BUSY_HOST = "#include <unistd.h>\n" + SOURCE.replace("cudaFree(cells)", "sleep(1000)")
RUNS = {
    "phase_gate": (SOURCE, None),
    "10 times the grid": (SOURCE.replace("20000", "200000"), None),
    "running for 3 s": (BUSY_HOST, 3),
    "running for 30 s": (BUSY_HOST, 30),
}
TARGETS = (
    ".cd-line[data-root], .cd-line[data-key]",
    ".cd-threads tbody tr",
    ".cd-twisty",
    ".cd-node",
    ".cd-blocks .cd-cell",
    ".cd-lanes .cd-cell",
    ".cd-track-labels > *",
    ".cd-threads th button",
)
# Each time ends in the task after the next frame, so it includes layout and painting.
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
CLICK = f"""async element => {{
    const began = performance.now();
    element.click();
    return await {PAINTED} - began;
}}"""
REPEATS = 5


def measure(browser, path):
    opening, clicks = [], {target: [] for target in TARGETS}
    for _ in range(REPEATS):
        with browser.new_page(viewport={"width": 1280, "height": 1200}) as page:
            page.goto(path.as_uri())
            opening.append(page.evaluate(PAINTED))
            for target, taken in clicks.items():
                taken.append(page.locator(target).first.evaluate(CLICK))
    return statistics.median(opening), max(map(statistics.median, clicks.values()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=("auto", "gpu", "cpu"), default="auto")
    backend = parser.parse_args().backend
    print(f"{'':18}{'threads':>12}{'HTML':>10}{'opens in':>10}{'slowest click':>15}   (medians of {REPEATS})")
    with (
        tempfile.TemporaryDirectory() as folder,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        path = Path(folder, "hang.html")
        for name, (source, timeout) in RUNS.items():
            with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
                report = cudadbg.run(source, backend=backend, timeout=timeout, check=False)
            report.save(path)
            threads = sum(group["count"] for group in report.threads())
            opening, click = measure(browser, path)
            print(f"{name:18}{threads:12,}{path.stat().st_size / 1e3:7.0f} kB{opening:7.0f} ms{click:12.0f} ms")


if __name__ == "__main__":
    main()
