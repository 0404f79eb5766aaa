"""What a real kernel sends while a cell runs, and what a saved notebook keeps."""

import base64
import io
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbconvert import HTMLExporter
from PIL import Image

WIDGET = "application/vnd.jupyter.widget-view+json"
CELLS = {
    "setup": """
import time
import made_up_reports as made_up
from cudadbg import Report
from cudadbg._report.model import Status
from cudadbg._views.notebook.display import RunDisplay

def run(record, updates, **options):
    with RunDisplay() as display:
        for step in range(updates):
            time.sleep(0.3)
            display.update(Status(1.0 + step, "two_phases", (20000, 1, 1), (256, 1, 1), made_up.gate().timeline[step]))
        if record:
            display.finish(record, **options)
""",
    "hung": "run(made_up.gate(), 4)",
    "quick": "run(made_up.finished(), 0)",
    "slow": "run(made_up.finished(['mind <this>']), 3)",
    "launch": "run(made_up.finished(), 0, quiet=True)",
    "abandoned": "run(None, 3)",
    "value": "Report(made_up.hostile())",
    "plot": "Report(made_up.gate()).plot_grid()",
    "plots": "Report(made_up.gate()).plot_grid(); Report(made_up.gate()).plot_timeline();",
}


@pytest.fixture(scope="module")
def executed():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in CELLS.values()])
    resources = {"metadata": {"path": str(Path(__file__).parent)}}
    client = NotebookClient(notebook, timeout=300, startup_timeout=300, kernel_name="python3", resources=resources)
    client.execute()
    return notebook, client.widget_state


def outputs(executed, name):
    return executed[0].cells[list(CELLS).index(name)].outputs


def test_the_live_widget_shows_blocks_and_lines(executed):
    live = next(state["value"] for state in executed[1].values() if state["_model_name"] == "HTMLModel")
    for part in ("0 blocks done, 1,056 running, 18,944 not started", "line 7", "269,280 threads", "not advancing"):
        assert part in live


def test_a_hang_replaces_it_by_text_html_a_picture_and_the_inspector(executed):
    static, inspector = (output.data for output in outputs(executed, "hung"))
    assert static.keys() == {"text/plain", "text/html", "image/png"}
    assert static["text/plain"].startswith("HUNG")
    assert "<script" not in static["text/html"]
    assert Image.open(io.BytesIO(base64.b64decode(static["image/png"]))).height > 400
    state = executed[1][inspector[WIDGET]["model_id"]]
    assert "the grid does not fit" in state["payload"]
    assert state["hides"] in static["text/html"]


def test_nbconvert_shows_the_report_without_widget_state(executed):
    page, _ = HTMLExporter(template_name="basic").from_notebook_node(nbformat.v4.new_notebook(cells=executed[0].cells))
    for part in (
        "the grid does not fit",
        "← 1,056 spinning",
        "4,849,664",
        'alt="Timeline. line 7 (root): 1,056 spinning',
    ):
        assert part in page
    assert "<img src=x" not in page


def test_a_healthy_cell_is_quiet(executed):
    [quick] = outputs(executed, "quick")
    assert quick.data["text/plain"] == "cudadbg: finished, 2 launches on NVIDIA T4"
    [slow] = outputs(executed, "slow")
    assert WIDGET not in slow.data
    assert "mind &lt;this&gt;" in slow.data["text/html"]
    assert outputs(executed, "launch") == []


def test_a_run_that_raises_takes_its_live_view_away(executed):
    assert [output.data for output in outputs(executed, "abandoned")] == [{"text/plain": ""}]


def test_a_report_as_a_value_opens_the_inspector_and_a_plot_shows_once(executed):
    assert [WIDGET in output.data for output in outputs(executed, "value")] == [False, True]
    assert ["image/png" in output.data for output in outputs(executed, "plot")] == [True]
    assert ["image/png" in output.data for output in outputs(executed, "plots")] == [True, True]
