"""The examples in the README and the manual do what the text around them says."""

import re
import shlex
from pathlib import Path

import pytest
from frontend_support import Notebook, cudadbg

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = {
    "visitor_count.cu --backend cpu": 0,
    "visitor_count.cu --schedule lockstep": 124,
    "block_total.cu --check": 123,
    "ring_mixer.cu --explore 200": 124,
}


def blocks(page):
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text())


def test_the_cells_of_the_readme(tmp_path):
    notebook = Notebook(tmp_path, "cpu")
    try:
        cells = [notebook.ok(text) for language, text in blocks(ROOT / "README.md") if not language]
    finally:
        notebook.close()
    _, hang, steps, race = (cell.stdout + cell.shown for cell in cells)
    assert re.search(r"(?s)HUNG  two_phases.*Cause \(proven\)", hang)
    assert re.search(r"(?s)block \(2,0,0\).*\$1 = \d.*true +1 +0.*3\s+atomicAdd", steps)
    assert re.search(r"Race: line 3 and line 4 use row\[", race) and "Uninitialised" not in race


def test_the_first_launch_from_python_in_the_manual(tmp_path):
    texts = [text for _, text in blocks(ROOT / "docs" / "usage.md")]
    at = next(index for index, text in enumerate(texts) if text.startswith("%%cuda"))
    notebook = Notebook(tmp_path, "cpu")
    try:
        assert [notebook.ok(text) for text in (*texts[at : at + 2], "print(x.sum())")][-1].stdout == "2000.0\n"
    finally:
        notebook.close()


@pytest.mark.parametrize(
    "line", [line for page in PAGES for line in page.read_text().splitlines() if line.startswith("cudadbg run tests/")]
)
def test_a_command_that_names_a_program_of_the_project(line):
    words = shlex.split(line, comments=True)
    assert cudadbg(*words[1:], cwd=ROOT).returncode == COMMANDS[" ".join(words).rpartition("/")[2]]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(
        r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text())
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
