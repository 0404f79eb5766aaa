"""The holder of a lock and the thread that faulted, in every view. agreement.py has what holds of all reports."""

import copy
import re
from pathlib import Path

import made_up_reports as made_up
import pytest
from agreement import check_agreement
from chromium import rows, selected, selected_lines
from hypothesis import given, settings
from hypothesis import strategies as st
from known_programs import PATHS
from matplotlib.figure import Figure
from playwright.sync_api import expect

import cudadbg
from cudadbg._report import ranges, roles, storage
from cudadbg._report.consistency import problems
from cudadbg._report.model import Focus
from cudadbg._views.text.info import answer


@pytest.fixture(scope="module")
def ledger():
    return cudadbg.run(PATHS["ledger_post"], backend="cpu", check=False)._record


@pytest.fixture(scope="module")
def fault():
    return cudadbg.run(PATHS["where_after_fault"], backend="cpu", check=False)._record


def test_every_view_opens_on_the_thread_that_faulted(fault, open_page):
    assert re.match(r".*thread \(40,0,0\).* faulted\n#0 .*:4\n", answer(fault, "where"))
    assert re.search(r"\* +\(0,0,0\) +\(40,0,0\) .* faulted .* 4 ", answer(fault, "info threads"))
    assert answer(fault, "where thread 32").endswith("running\nIts line is unknown.")
    page = open_page(fault)
    expect(page.locator(".cd-selection")).to_contain_text(re.compile("thread 40 of block 0.*faulted.*cu:4"))
    expect(page.locator("tr[aria-current=true]")).to_contain_text("thread 40 of block 0")
    expect(page.locator(".cd-lanes [aria-current=true]")).to_have_attribute("data-key", "40")
    expect(page.locator(".cd-line[aria-current=true]")).to_contain_text(re.compile("4.*faulted"))


def test_the_text_and_the_plots_mark_the_holder(ledger):
    report = cudadbg.Report(ledger)
    assert re.search(r"20 \| if \(next < 0\) \{ +the holder left here", str(report))
    assert re.search(r"\n  1 +3 +1 +exited +holder\n", str(report))
    assert answer(ledger, "where role holder") == answer(ledger, "where thread 3 of block 1")
    assert "exited (holder)\nIt took the lock on line 16, left on line 20." in answer(ledger, "where role holder")
    left, right = Figure().subplots(1, 2)
    report.plot_timeline(left)
    report.plot_grid(right)
    assert [label.get_text() for label in left.get_yticklabels()] == ["line 16 (root)", "exited (holder)", "exited"]
    assert {line.get_label(): line.get_xydata().tolist() for line in right.lines} == {"holder": [[1, 3]]}


def test_the_holder_is_marked_in_every_panel_and_picked_from_any(ledger, open_page):
    page = open_page(ledger, color_scheme="dark")
    page.click(".cd-blocks [data-holder=true]")
    lanes = [page.locator(f".cd-lanes [data-key='{thread}']") for thread in (2, 3)]
    assert [lane.inner_text() for lane in lanes] == ["✓", "H"]
    assert len({lane.evaluate("cell => getComputedStyle(cell).backgroundColor") for lane in lanes}) == 2
    expect(page.locator(".cd-line[data-line='27']")).to_be_in_viewport()
    marks = [f".cd-{panel} [data-key]:has([data-role=holder])" for panel in ("graph", "threads", "timeline")]
    for target in (".cd-lanes [data-holder=true]", ".cd-legend [data-key=holder]", *marks):
        page.locator(target).press("Enter")
        expect(page.locator(".cd-selection")).to_contain_text("took the lock on line 16, left on line 20")
        assert selected_lines(page) == [16, 20]
        for panel in ("graph", "threads", "timeline"):
            expect(selected(page, panel)).to_contain_text(["holder"])
        expect(selected(page, "lanes")).to_have_text(["H"])
    page.click(".cd-line[data-line='20'] .cd-code")
    expect(selected(page, "threads")).to_contain_text(["thread 3 of block 1"])
    page.get_by_label("Filter threads").fill("holder")
    expect(rows(page)).to_contain_text(["thread 3 of block 1"])


def test_format_1_reports_get_roles():
    lock, fault = (storage.load(Path(__file__).with_name(f"format_1_{name}.json")) for name in ("lock", "fault"))
    assert [(group.role, group.count) for group in lock.threads] == [("root", 229), (None, 26), ("holder", 1)]
    assert "(1,0,0), thread (3,0,0)" in answer(lock, "where role holder")
    assert "It took the lock on line 16." in answer(lock, "where role holder")
    assert fault.focus == Focus(0, 40)
    check_agreement(lock)
    check_agreement(fault)


@settings(derandomize=True, deadline=None, database=None, max_examples=25)
@given(st.integers(0, 5), st.integers(0, 63))
def test_setting_a_holder_apart_changes_nothing_else(block, thread):
    def facts(groups):
        found = ((b, t, roles.group_of(groups, b, t)) for b in range(6) for t in range(64))
        return [(group.state, group.line, ranges.counter_of(group, b, t)) for b, t, group in found]

    record = made_up.leaked_lock()
    before = copy.deepcopy(record.threads)
    record.threads = roles.with_holder(record.threads, block, thread, [])
    assert not list(problems(record))
    assert facts(record.threads) == facts(before)
    assert [group.count for group in record.threads if group.role == "holder"] == [1]
    assert roles.group_of(record.threads, block, thread).role == "holder"
