"""Runs the notebooks and saves their outputs: `python notebooks/execute.py [NOTEBOOK ...]`.

With no names, it runs every notebook that needs no GPU.
"""

import os
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).parent
WIDGET = "application/vnd.jupyter.widget-view+json"


def without_gpu() -> list[Path]:
    paths = sorted(FOLDER.glob("*.ipynb"))
    return [path for path in paths if nbformat.read(path, 4).metadata.get("accelerator") != "GPU"]


def executed(path: Path) -> nbformat.NotebookNode:
    """The notebook with new outputs, and without its widgets, which mean nothing once the kernel is gone."""
    notebook = nbformat.read(path, 4)
    client = NotebookClient(
        notebook, timeout=600, startup_timeout=300, store_widget_state=False, record_timing=False, coalesce_streams=True
    )
    client.execute(cwd=os.fspath(path.parent))
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if _is_worth_keeping(output.get("data", {}))]
    notebook.metadata.language_info = {"name": "python"}
    return notebook


def _is_worth_keeping(data: dict[str, object]) -> bool:
    return WIDGET not in data and data != {"text/plain": ""}


if __name__ == "__main__":
    for path in [Path(name) for name in sys.argv[1:]] or without_gpu():
        print(path.name, flush=True)
        nbformat.write(executed(path), path)
