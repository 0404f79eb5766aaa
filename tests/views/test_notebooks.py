"""The notebooks tell the truth: their saved outputs and a new run both show what their text describes."""

import re
import runpy
from pathlib import Path

import nbformat
import pytest

FOLDER = Path(__file__).parents[2] / "notebooks"
execute = runpy.run_path(str(FOLDER / "execute.py"))

# For each notebook, patterns that its outputs match in this order.
STORIES = {
    "tour": [
        "hello from block 0",
        r"\[276\]",
        r"HUNG  add_up.*Cause \(proven\)",
        "spinning",
        r"#\d  .*cell.cu:13",
        r"array\(\[1\]",
        r"\[271\]",
        r"out\[31\] is 0",
        r"\$1 = 0",
        r"false +\d+ +31",
        r"8\s+int next",
        r"Race: .*row\[",
    ],
    "spin_lock": [
        "one thread a block: 64",
        r"HUNG  sign_in<<<1, 2>>>.*Cause \(proven\)",
        "parked",
        "two threads in a warp: 66",
        "Note: .*lockstep",
        "two threads in a warp: 66",
    ],
    "busy_wait": [r"HUNG  ask.*Cause \(proven\)", "> +7 ", "parked", "^42$"],
    "grid_barrier": [r"HUNG  two_phases.*Cause \(proven\)", "> +12 ", "not started", "^511999$"],
    "syncthreads_residency": [
        r"HUNG  reverse.*Cause \(proven\)",
        "not started",
        "^127$",
        "done, it seems",
        "Note: ",
        "^127$",
    ],
    "not_a_deadlock": ["FAULT  square", "> +4 ", "Note: .*cudaMemcpy", "^49$", "TIMED OUT  power", "advancing", "^9$"],
    "races": [
        r"Race: .*part\[",
        "^sum 8128$",
        "Lock order: ",
        r"HUNG  transfer.*Cause \(proven\)",
        "--seed ",
        "(?=.*^2 moves$).*200 schedules were tried",  # the report can be above or below the output
    ],
    "wrong_sum": ["ones is 64", "New value = 64", "64 over 32", r"\{32, 32, 32, 16\}", "true +3 ", "ones is 96"],
    "hopper_pipeline": [r"HUNG  column_sums.*Cause \(proven\)", "256", "at mbarrier", "^24$"],
}


def check_story(notebook, patterns):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    text = "\n".join(output.get("text") or output.data["text/plain"] for output in outputs)
    position = 0
    for pattern in patterns:
        match = re.compile(pattern.replace(".*", ".*?"), re.DOTALL | re.MULTILINE).search(text, position)
        assert match, f"{pattern!r} is not in:\n{text[position:]}"
        position = match.end()
    verdict = re.compile(r"HUNG|FAULT|TIMED OUT")
    assert verdict.findall(text) == verdict.findall(" ".join(patterns))


def test_every_notebook_that_needs_no_gpu_has_a_story():
    assert {path.stem for path in execute["without_gpu"]()} == STORIES.keys()


@pytest.mark.parametrize("name", STORIES)
def test_the_saved_outputs(name):
    path = FOLDER / f"{name}.ipynb"
    check_story(nbformat.read(path, 4), STORIES[name])
    without_images = re.sub(r"[\w+/=]{200,}", "", path.read_text())
    assert str(FOLDER.parent) not in without_images
    assert not re.search(r"/(tmp|home|root)/[\w.-]+[/.]", without_images)


@pytest.mark.parametrize("name", STORIES)
def test_a_new_run(name):
    check_story(execute["executed"](FOLDER / f"{name}.ipynb"), STORIES[name])
