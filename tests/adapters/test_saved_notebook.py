"""The notebook needs a GPU to run, so this checks that what it was saved with is what its text describes."""

import re

import nbformat
from adapters_support import FOLDER

NOTEBOOK = FOLDER.parents[1] / "notebooks/python_kernels.ipynb"
SHOWN = {
    "%cuda run row_sums.py": r"HUNG  add_rows.*proven.*holds the lock.*has exited.*> \d+ \| while tl.atomic_cas",
    "%cuda run row_sums.py -- skip-first": r"finished.*\n32\n",
    "%cuda run half_sum.py": r"HUNG  half_sum.*proven.*lanes 16-31.*> 4 \|",
    "%cuda run roots.py": r"HUNG  roots.*proven.*never ends.*> \d+ \| while abs.*exited",
}


def test_each_run_shows_what_the_text_says():
    runs = {cell.source: cell.outputs for cell in nbformat.read(NOTEBOOK, 4).cells if cell.source.startswith("%cuda")}
    assert runs.keys() == SHOWN.keys()
    for line, outputs in runs.items():
        text = "\n".join(output.get("text") or output.data["text/plain"] for output in outputs)
        assert re.search(SHOWN[line], text, re.DOTALL), text
