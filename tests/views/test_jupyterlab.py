"""A real JupyterLab in a real browser, running real kernels on the CPU back end."""

import contextlib
import json
import os
import re
import secrets
import subprocess
import sys
import time
from importlib.metadata import version

import chromium
import nbformat
import pytest
from playwright.sync_api import expect

SLOW_PROGRAM = """\
%%cuda --backend cpu
__global__ void churn(unsigned long long rounds, unsigned* out) {
    unsigned value = threadIdx.x;
    if (threadIdx.x < 32) {
        for (unsigned long long i = 0; i < rounds; i++) value = value * value + 12345;
    }
    __syncthreads();
    out[blockIdx.x * 64 + threadIdx.x] = value;
}

int main() {
    unsigned* out;
    cudaMalloc(&out, 4 * 64 * sizeof(unsigned));
    churn<<<4, 64>>>(1ull << 50, out);
    cudaDeviceSynchronize();
}"""

HUNG_PROGRAM = """\
%%cuda --backend cpu
__device__ volatile int ready;
__global__ void wait_for_nobody() {
    while (!ready) {}
}
int main() {
    wait_for_nobody<<<2, 32>>>();
    cudaDeviceSynchronize();
}"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Opens a notebook of the given cells in a server of our own, and returns the page."""
    home = tmp_path_factory.mktemp("lab")
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR")
    token = secrets.token_hex()
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    command += ["--expose-app-in-browser", "--LabApp.news_url=None"]
    command += ["--LabApp.extension_manager=readonly"] * (not version("jupyterlab").startswith("3."))
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    environment = os.environ | {name: str(home / name) for name in folders} | {"JUPYTER_TOKEN": token}
    with chromium.browser() as browser, subprocess.Popen(command, cwd=home, env=environment) as server:
        try:
            url = address(server, home / "JUPYTER_RUNTIME_DIR" / f"jpserver-{server.pid}.json")

            def open_notebook(name, *cells):
                kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
                notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=kernel)
                nbformat.write(notebook, home / f"{name}.ipynb")
                page = browser.new_page(viewport={"width": 1400, "height": 2000})
                page.set_default_timeout(chromium.PATIENCE_MS)
                page.goto(f"{url}lab/workspaces/{name}/tree/{name}.ipynb?token={token}")
                page.wait_for_function(f"{SESSION}?.session?.kernel?.connectionStatus === 'connected'")
                page.evaluate(f"{SESSION}.ready")
                return page

            yield open_notebook
        finally:
            server.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                server.wait(60)
            server.kill()


SESSION = "window.jupyterapp?.shell.currentWidget?.sessionContext"


def address(server, runtime_file):
    deadline = time.monotonic() + chromium.PATIENCE_MS / 1000
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError, ValueError):
            return json.loads(runtime_file.read_text())["url"]
        time.sleep(0.2)
    pytest.fail("JupyterLab did not start")


def command(page, name, **arguments):
    page.evaluate("([name, args]) => void jupyterapp.commands.execute(name, args)", [name, arguments])


def test_watch_interrupt_and_inspect_a_slow_cell(lab):
    page = lab("slow", "%load_ext cudadbg\nkept = 41", SLOW_PROGRAM, "print('kept', kept + 1)")
    for _ in range(2):
        command(page, "notebook:run-cell-and-select-next")

    live = page.locator(".cudadbg-live")
    running = re.compile("churn<<<4, 64>>>.* advancing.*4 running.*line 4.*128 threads.*line 6")
    expect(live).to_contain_text(running, timeout=chromium.PATIENCE_MS)
    for _ in range(2):
        expect(page.locator(".cudadbg-elapsed")).not_to_have_text(page.inner_text(".cudadbg-elapsed"))

    page.get_by_role("button", name=re.compile("Interrupt the kernel")).click()
    expect(page.locator(".cd-verdict")).to_contain_text("INTERRUPTED", timeout=chromium.PATIENCE_MS)
    expect(live).to_have_count(0)
    expect(page.locator(".cudadbg-static")).to_be_hidden()

    rows = page.locator(".cd-threads tbody tr")
    page.get_by_label("Filter threads").press_sequentially("block 2 line 4")  # as keys, which JupyterLab must not take
    expect(rows).to_contain_text(["threads 0\N{EN DASH}31 of block 2"])
    rows.first.focus()
    for key in ["ArrowRight", "ArrowDown"] * 3 + ["ArrowDown", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator(".cd-selection")).to_contain_text(re.compile(r"thread 1 of block 2.*passes.*cell.cu:4"))
    expect(page.locator(".cd-line[aria-pressed=true]")).to_contain_text("value * value")

    page.get_by_role("slider", name="Time").press("Home")
    expect(page.locator(".cd-when")).to_contain_text("at ")

    page.locator(".jp-CodeCell .jp-InputArea-editor").nth(2).click()
    page.keyboard.press("Shift+Enter")
    expect(page.locator(".jp-OutputArea").nth(2)).to_contain_text("kept 42", timeout=chromium.PATIENCE_MS)
    page.close()


def check_that_lines_lead_to_the_cell(page):
    cell = "jupyterapp.shell.currentWidget.content.widgets[1]"
    cursor = f"[{cell}.editor.getCursorPosition().line, {cell}.editor.hasFocus()]"  # counts from 0, at `%%cuda`
    expect(page.locator(".cd-source")).to_contain_text("line 1 is the one below %%cuda")
    page.click(".cd-line[data-line='2'] .cd-code")
    assert page.evaluate(cursor) == [2, False]
    page.click(".cd-line[data-line='6'] .cd-number")
    assert page.evaluate(cursor) == [6, True]
    page.locator(".cd-line[data-root]").press("Enter")
    page.get_by_role("button", name="go to line 3 in the cell").press("Enter")
    assert page.evaluate(cursor) == [3, True]
    page.keyboard.type("/* edited */")
    page.click(".cd-line[data-line='6'] .cd-code")
    page.click(".cd-line[data-line='3'] .cd-number")
    assert page.evaluate(cursor) == [6, False]
    expect(page.get_by_role("button", name="in the cell")).to_be_hidden()


def test_a_hang_ends_by_itself_follows_the_theme_and_outlives_its_kernel(lab):
    page = lab("hung", "%load_ext cudadbg", HUNG_PROGRAM)
    command(page, "notebook:run-all-cells")
    expect(page.locator(".cd-verdict")).to_contain_text(
        re.compile("HUNG.*never-signalled"), timeout=chromium.PATIENCE_MS
    )
    expect(page.locator(".cd-line[data-root]")).to_contain_text(re.compile(r"64.*while \(!ready\)"))

    check_that_lines_lead_to_the_cell(page)

    command(page, "apputils:change-theme", theme="JupyterLab Dark")
    expect(page.locator(".cudadbg")).to_have_css("background-color", "rgb(17, 17, 17)")

    expect(page.locator(".cudadbg-static img")).to_have_count(1, timeout=chromium.PATIENCE_MS)
    page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    page.evaluate(f"{SESSION}.shutdown()")
    page.reload()
    expect(page.locator(".cudadbg-static")).to_be_visible(timeout=chromium.PATIENCE_MS)
    expect(page.locator(".cudadbg-static")).to_contain_text("64 spinning")
    complaint = page.get_by_text(re.compile("model not found|Loading widget"))
    expect(complaint).to_have_count(1)
    expect(complaint).to_be_hidden()
    page.close()
