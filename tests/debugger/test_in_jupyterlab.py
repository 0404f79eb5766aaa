"""The panel and the gutter, in a real JupyterLab."""

import re
import sys
from pathlib import Path

from playwright.sync_api import expect

sys.path.append(str(Path(__file__).parents[1] / "views"))
from test_jupyterlab import command, lab  # noqa: F401

CODE = """\
__global__ void walk(volatile int *flag) {
    __shared__ int squares[32];
    int i = threadIdx.x;
    squares[i] = i * i;
    if (i < 3)
        i += 100;
    while (*flag != i) {}
}
int main() {
    int *flag;
    cudaMalloc(&flag, 4);
    cudaMemset(flag, 0, 4);
    walk<<<1, 32>>>(flag);
    cudaDeviceSynchronize();
}"""


def test_the_panel_and_the_inspectors_variables(lab):  # noqa: F811
    page = lab("panel", "%load_ext cudadbg", f"%%cuda --debug --backend cpu\n{CODE}", "%cuda reverse-next")
    for _ in range(2):
        command(page, "notebook:run-cell-and-select-next")
    kept, panel = page.locator(".cd-variables"), page.locator(".cudadbg-debugger")
    current, variables = panel.locator(".cdd-line[aria-current=true]"), panel.locator(".cdd-variables")
    expect(current).to_contain_text("while (*flag != i)", timeout=120_000)
    expect(kept).to_contain_text(re.compile(r"#0 walk at cell.cu:7.*squares\{0, 1, 4, 9"))
    kept.get_by_label("Variables of thread").select_option(index=2)
    expect(kept).to_contain_text("i102")

    def press(name):
        panel.get_by_role("button", name=name, exact=True).click()
        expect(panel).to_have_attribute("aria-busy", "false")

    press("Breakpoint on line 4")
    expect(panel.get_by_label("Breakpoint on line 4")).to_have_attribute("aria-pressed", "true")
    press("run")
    expect(current).to_contain_text(re.compile("squares.*lanes 0\N{EN DASH}31"))
    press("next")
    press("next")
    expect(panel.locator(".cdd-badge")).to_have_text(["lanes 0\N{EN DASH}2", "lanes 3\N{EN DASH}31"])
    panel.get_by_label("Thread").fill("2")
    panel.get_by_label("Thread").press("Enter")
    expect(variables).to_contain_text("i2")
    panel.get_by_label("Command").press_sequentially("draw squares\n")  # as keys, which JupyterLab must not take
    expect(panel.get_by_alt_text("squares")).to_be_visible()
    press("reverse-next")
    expect(current).to_contain_text("if (i < 3)")
    expect(panel.get_by_role("status")).to_contain_text("in the past")
    page.locator(".jp-CodeCell .jp-InputArea-editor").nth(2).click()
    page.keyboard.press("Shift+Enter")
    expect(variables).to_contain_text("squares{0 <repeats 32 times>}")
    page.close()


def test_breakpoints_in_the_gutter_of_cuda_and_python_cells(lab):  # noqa: F811
    page = lab("gutter", "%load_ext cudadbg", f"%%cuda\n{CODE}", "first = 1\nsecond = first + 1\nprint('sum', second)")
    command(page, "notebook:run-cell-and-select-next")
    page.locator(".jp-DebuggerBugButton[aria-disabled=false]").click()  # not until the kernel has started
    expect(page.locator(".jp-DebuggerBugButton")).to_have_attribute("aria-pressed", "true")
    cells, stack = page.locator(".jp-CodeCell"), page.locator(".jp-DebuggerCallstack")

    def mark(cell, line):
        gutter = cells.nth(cell).locator(".cm-gutter.cm-breakpoint-gutter")
        row = cells.nth(cell).locator(".cm-line").nth(line - 1).bounding_box()
        page.mouse.click(gutter.bounding_box()["x"] + 5, row["y"] + row["height"] / 2)
        expect(page.locator(".jp-DebuggerBreakpoint")).to_have_count(cell)

    mark(1, 5)
    mark(2, 2)
    cells.nth(1).locator(".cm-line").first.click()
    command(page, "notebook:run-cell-and-select-next")
    expect(stack).to_contain_text("walk", timeout=120_000)
    expect(cells.nth(1).locator(".jp-DebuggerEditor-highlight")).to_contain_text("squares[i] = i * i;")
    expect(page.locator(".jp-DebuggerVariables")).to_contain_text("0 <repeats 32 times>")
    command(page, "debugger:next")
    expect(cells.nth(1).locator(".jp-DebuggerEditor-highlight")).to_contain_text("if (i < 3)")
    expect(page.locator(".jp-DebuggerVariables")).to_contain_text("0, 1, 4, 9")

    cells.nth(2).locator(".cm-line").first.click()
    command(page, "notebook:run-cell")
    expect(cells.nth(2).locator(".jp-DebuggerEditor-highlight")).to_contain_text("second = first + 1")
    command(page, "debugger:continue")
    expect(cells.nth(2)).to_contain_text("sum 2")
    page.close()
