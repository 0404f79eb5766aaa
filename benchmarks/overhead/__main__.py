"""Kernel time under cudadbg over the plain build, on a GPU, with `nvcc -G` and synccheck beside it.

usage: python benchmarks/overhead [--rounds N] [--only-cudadbg]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).parent


def build(source: Path, folder: str, *flags: str) -> str:
    program = f"{folder}/{source.stem}{flags[0]}"
    subprocess.run(["nvcc", "-arch=native", "-std=c++17", *flags, source, "-o", program], check=True)
    return program


def milliseconds(command: list[str]) -> dict[str, float]:
    rows = map(str.split, subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines())
    return {row[0]: float(row[1]) for row in rows if len(row) == 2 and row[1].replace(".", "").isdigit()}


def compare(source: Path, plain: str, debug: str, options: argparse.Namespace) -> None:
    probed = [sys.executable, "-m", "cudadbg", "run", str(source), "--backend", "gpu"]
    rounds = [(milliseconds([plain]), milliseconds(probed)) for _ in range(options.rounds)]
    base, ours = (
        {name: statistics.median(each[side][name] for each in rounds) for name in rounds[0][0]} for side in (0, 1)
    )
    columns = {"cudadbg": ours}
    if not options.only_cudadbg:  # once is enough for ratios this large
        columns["nvcc -G"] = milliseconds([debug])
        columns["synccheck"] = milliseconds(["compute-sanitizer", "--tool", "synccheck", plain])
    print(f"{source.name:16}{'plain ms':>10}", *(f"{name:>10}" for name in columns))
    for name, plain_ms in base.items():
        print(f"{name:16}{plain_ms:10.4f}", *(f"{times[name] / plain_ms:10.2f}" for times in columns.values()))
    ratios = [[times[name] / base[name] for name in base if name != "launch"] for times in columns.values()]
    print(f"{'geometric mean':26}", *(f"{statistics.geometric_mean(each):10.3f}" for each in ratios), end="\n\n")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rounds", type=int, default=3, help="runs of each program, plain and probed by turns")
parser.add_argument("--only-cudadbg", action="store_true")
options = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    with ThreadPoolExecutor() as pool:
        builds = {
            source: [pool.submit(build, source, scratch, *flags) for flags in (("-O2", "-lineinfo"), ("-G",))]
            for source in (HERE / "main.cu", HERE / "applications.cu")
        }
    for source, (plain, debug) in builds.items():
        compare(source, plain.result(), debug.result(), options)
