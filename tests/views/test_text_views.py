import io
import re

import made_up_reports as made_up
import mistune
import pytest

from cudadbg._report.model import Record, Status
from cudadbg._views import wording
from cudadbg._views.text.markdown import report_markdown
from cudadbg._views.text.report import report_text
from cudadbg._views.text.terminal import TerminalStatus


def test_five_million_threads_fold_into_three_rows():
    assert report_text(made_up.gate()) == (
        "HUNG  two_phases<<<20000, 256>>>  stopped after 400 ms on NVIDIA H100\n"
        "\n"
        "Cause (proven): the grid does not fit on the GPU.\n"
        "  1,056 resident blocks wait on line 7 for *arrived to reach 20000. It is 1056.\n"
        "  The other 18,944 blocks cannot start until one of them exits.\n"
        "  Fix: launch at most 1,056 blocks cooperatively and use grid.sync(), or split the kernel in two.\n"
        "\n"
        "> 7 |     while (*arrived < gridDim.x) {}   1,056 spinning\n"
        "  9 | __syncthreads();                      269,280 at barrier, behind the root\n"
        "\n"
        "  Blocks      Threads      Count  State        Line  Role    Passes\n"
        "  0-1055      0            1,056  spinning        7  root     2.1 M\n"
        "  0-1055      1-255      269,280  at barrier      9  victim\n"
        "  1056-19999  0-255    4,849,664  not started"
    )


def test_a_million_scattered_threads_fit_on_a_screen_and_are_all_counted():
    lines = report_text(made_up.scattered()).split("\n")
    assert lines[0].startswith("INTERRUPTED")
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 120
    table = "\n".join(lines[next(i for i, line in enumerate(lines) if "Blocks" in line) :])
    counts = re.findall(r"([\d,]+)  running|([\d,]+) more threads", table)
    assert sum(int("".join(count).replace(",", "")) for count in counts) == 2**20
    assert "advancing, 7,000 passes/s" in table


def test_callers_coordinates_schedule_and_notes_are_shown():
    text = report_text(made_up.leaked_lock())
    assert "on the CPU, modelling NVIDIA H100 (lockstep schedule)" in text
    assert re.search(r"6 \| acquire\(lock\); +379 inside this call", text)
    assert re.search(r"\(1,0,0\)-\(2,1,0\) +\(0,0,0\)-\(7,7,0\) +320", text)
    assert "Note: cudaMemset failed" in text


def test_an_inexact_line_is_marked():
    record = made_up.gate()
    record.threads[1].exact = record.cause.exact_line = False
    text = report_text(record)
    assert re.search(r"at barrier +~9", text)
    assert "Line 7 is the last one known" in text


def test_a_finished_run_is_one_line():
    assert report_text(made_up.finished()) == "cudadbg: finished, 2 launches on NVIDIA T4"


def test_a_run_that_ended_outside_a_launch_has_a_headline():
    assert report_text(Record("timeout", "cpu", interrupted=True)) == "INTERRUPTED  on the CPU"


def test_triton_blocks_are_programs():
    record = made_up.gate()
    record.sources[0].language = "triton"
    text = report_text(record)
    assert "two_phases[20000] with 8 warps" in text
    assert re.search(r"program_id +Threads", text)


@pytest.mark.parametrize("view", [report_text, report_markdown])
def test_control_characters_are_written_out(view):
    shown = view(made_up.hostile())
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", shown)
    assert "x1b" in shown
    assert "é漢" in shown


def test_markdown_keeps_the_users_text_as_text():
    render = mistune.create_markdown(escape=False, plugins=["table", "math", "strikethrough"])
    for text in (made_up.HOSTILE, "# *a* _b_ ~~c~~\n\n````\n- d", "1. a"):
        tags = re.findall(r"<(\w+)", render(report_markdown(made_up.hostile(text))))
        assert tags == re.findall(r"<(\w+)", render(report_markdown(made_up.hostile("plain"))))
        assert {"table", "pre", "h2"} <= set(tags)


@pytest.mark.parametrize(
    ("values", "expected"),
    [([(0, 0)], "0"), ([(0, 3), (8, 8)], "0-3, 8"), ([(n, n) for n in range(0, 1000, 2)], "0, 2, 4, 6, 8, ..., 998")],
)
def test_ranges_are_cut_to_a_width(values, expected):
    assert wording.numbers(values) == expected


class Terminal(io.StringIO):
    def isatty(self):
        return True


def status(elapsed):
    return Status(elapsed, "two_phases", (20000, 1, 1), (256, 1, 1), made_up.gate().timeline[0])


def test_a_terminal_gets_one_line_that_is_rewritten_and_cleared(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    stream = Terminal()
    line = TerminalStatus(stream)
    line.update(status(0.5))
    assert stream.getvalue() == ""
    for elapsed in (1.0, 1.01, 2.0):
        line.update(status(elapsed))
    line.clear()
    _, first, second, last = stream.getvalue().split("\r\x1b[K")
    assert first.startswith("cudadbg: two_phases 1.0 s (Ctrl-C stops it); advancing; 270,336 running on line 4")
    assert (len(second), last) == (99, "")


def test_a_log_gets_few_lines():
    stream = io.StringIO()
    line = TerminalStatus(stream)
    sample = status(0).sample
    for elapsed in range(600):
        line.update(Status(elapsed, "slow", sample=sample))
    assert stream.getvalue().count("\n") == 8
    assert "\x1b" not in stream.getvalue()
