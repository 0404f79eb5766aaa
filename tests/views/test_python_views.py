import subprocess
import sys

import made_up_reports as made_up
import numpy as np
import pandas
import pytest
from matplotlib.figure import Figure

from cudadbg import Report, UsageError
from cudadbg._report.model import Buffer
from cudadbg._views.html.page import report_page
from cudadbg._views.tables import launch_table


def test_pandas_takes_the_groups():
    frame = pandas.DataFrame(Report(made_up.gate()).threads())
    assert frame.groupby("state")["count"].sum().to_dict() == {
        "spinning": 1056,
        "at-barrier": 269280,
        "not-started": 4849664,
    }
    assert frame.iloc[0][["role", "line", "function"]].tolist() == ["root", 7, "two_phases"]


def test_no_launch_is_shown_as_running_once_the_run_has_ended():
    record = made_up.gate()
    assert launch_table(record).rows[-1][4] == "hung"
    record.verdict = "timeout"
    assert launch_table(record).rows[-1][4] == "stopped"


def test_pandas_takes_each_live_thread():
    frame = pandas.DataFrame(Report(made_up.leaked_lock()).threads(each=True)).set_index(["block", "thread"])
    assert len(frame) == 379
    assert frame.loc[1, 35][["warp", "lane", "passes"]].tolist() == [1, 3, 1000 + 59 + 35]


def test_a_buffer_of_a_type_that_numpy_lacks_is_bytes():
    record = made_up.gate()
    record.buffers = [Buffer(name, name, 9, bytes(9)) for name in ("bfloat16", "object", "int32")]
    shapes = [(array.dtype, len(array)) for array in Report(record).buffers.values()]
    assert shapes == [(np.uint8, 9), (np.uint8, 9), (np.int32, 2)]


def extents(ax):
    """For each state, the box round what is drawn for it."""
    corners = {c.get_label()[1:]: np.concatenate([p.vertices for p in c.get_paths()]) for c in ax.collections}
    return {state: (*points.min(axis=0), *points.max(axis=0)) for state, points in corners.items()}


def test_the_plots_draw_on_the_axes_given():
    figure = Figure()
    left, right = figure.subplots(1, 2)
    report = Report(made_up.gate())
    assert report.plot_timeline(ax=left) is report.plot_grid(ax=right) is figure
    assert [label.get_text() for label in left.get_yticklabels()] == [
        "line 7 (root)",
        "line 4",
        "line 9",
        "not started",
    ]
    assert "progress stopped at 100 ms" in [text.get_text() for text in left.get_legend().get_texts()]
    assert extents(left)["spinning"][::2] == pytest.approx((0.1, 0.4))
    assert extents(right)["spinning"][2] == pytest.approx(1056, rel=0.07)
    assert extents(right)["not-started"][2:] == pytest.approx((19999.5, 255.5))


def test_threads_that_were_still_elsewhere_are_not_moved_to_where_they_ended():
    record = made_up.gate()
    record.stalled_at = 0.0
    ax = Figure().subplots()
    Report(record).plot_timeline(ax)
    assert extents(ax)["running"][::2] == pytest.approx((0, 0.1))
    assert "progress stopped in the first 50 ms" in [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_line_with_threads_in_two_states_counts_each():
    record = made_up.gate()
    record.threads[1].line, record.threads[1].chain = 7, record.threads[2].chain
    assert "1,056 spinning, 269,280 at barrier, 5.2 M passes/s" in report_page(record)


def test_the_grid_tells_the_root_from_others_in_its_state():
    ax = Figure().subplots()
    Report(made_up.two_barriers()).plot_grid(ax)
    assert len({tuple(shapes.get_facecolor()[0]) for shapes in ax.collections}) == 3
    assert "at barrier, behind the root" in [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("plot", [Report.plot_timeline, Report.plot_grid])
def test_the_plots_make_their_own_figure(plot, tmp_path):
    plot(Report(made_up.hostile(r"$\frac$"))).savefig(tmp_path / "plot.png")
    assert (tmp_path / "plot.png").stat().st_size > 5000
    with pytest.raises(UsageError, match="no threads to plot"):
        plot(Report(made_up.finished()))


def test_the_page_does_not_grow_with_the_grid_or_the_running_time():
    size = len(report_page(made_up.gate(20_000, samples=100)))
    assert len(report_page(made_up.gate(200_000, samples=1000))) < 1.05 * size


def test_the_page_shows_the_right_part_of_a_long_source():
    record = made_up.gate()
    record.sources[0].text += "int filler;\n" * 100_000
    page = report_page(record)
    assert "gridDim" in page
    assert page.count("filler") < 100


def test_views_import_nothing_upstream_and_nothing_heavy():
    code = "import sys, cudadbg._views.report, cudadbg._views.text.info; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    packages = {name.split(".")[1] for name in modules if name.startswith("cudadbg.")}
    assert packages == {"_card", "_errors", "_report", "_views"}
    assert not {"numpy", "matplotlib", "IPython", "ipywidgets", "pygments"} & set(modules)
