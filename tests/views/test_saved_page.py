"""The saved HTML file, in a real browser."""

import re

import made_up_reports as made_up
import pytest
from chromium import rows, selected
from playwright.sync_api import expect


def test_it_opens_on_the_verdict_and_the_root(open_page):
    page = open_page(made_up.gate())
    expect(page.locator(".cd-verdict")).to_contain_text(re.compile("HUNG.*the grid does not fit.*proven.*Fix"))
    expect(page.locator(".cd-line[data-root]")).to_contain_text(re.compile(r"1,056.*while \(\*arrived.*root"))
    expect(rows(page)).to_contain_text(["spinning", "at barrier", "not started"])
    expect(page.locator(".cd-node")).to_contain_text(["__syncthreads", "*arrived", "have not started"])
    expect(page.locator(".cd-stall")).to_have_text("progress stopped at 100 ms")
    page.get_by_text("Output", exact=True).click()
    expect(page.locator(".cd-output")).to_be_visible()
    expect(page.locator("details table")).to_contain_text("16 (12 plain)")


@pytest.mark.parametrize(
    "target",
    [".cd-line[data-line='9']", "tr:has-text('269,280')", ".cd-node:has-text('__syncthreads')", "[data-key='line 9']"],
)
def test_a_selection_in_one_panel_shows_in_all(open_page, target):
    page = open_page(made_up.gate())
    page.click(target)
    expect(selected(page, "source")).to_contain_text(["__syncthreads"])
    expect(selected(page, "threads")).to_contain_text(["269,280"])
    expect(selected(page, "graph")).to_contain_text(["__syncthreads"])
    expect(selected(page, "timeline")).to_have_text(["line 9"])
    expect(selected(page, "lanes")).to_have_count(255)
    page.click(target)
    expect(page.locator("[aria-pressed=true], [aria-selected=true]")).to_have_count(0)


def test_long_lines_do_not_push_a_line_with_threads_out_of_view(open_page):
    record = made_up.gate()
    lines = record.sources[0].text.splitlines()
    record.sources[0].text = "\n".join(line + " /* remark */" * 14 * (at < 5) for at, line in enumerate(lines * 2))
    page = open_page(record)
    for line in (4, 7, 9):
        expect(page.locator(f".cd-line[data-line='{line}']")).to_be_in_viewport(ratio=0.99)


def test_the_map_zooms_to_one_thread(open_page):
    page = open_page(made_up.gate())
    page.click(".cd-blocks [data-key='896']")
    page.click(".cd-blocks [data-key='1000']")
    page.click(".cd-lanes [data-key='0']")
    details = page.locator(".cd-selection")
    expect(details).to_contain_text("thread 0 of block 1000")
    expect(details).to_contain_text("2,101,000 passes")
    expect(details).to_contain_text("to reach 20000 (actual 1056)")
    expect(rows(page).filter(has_text="lane 0, thread 0")).to_be_in_viewport()
    page.get_by_role("button", name="zoom out").click()
    expect(page.locator(".cd-map")).to_contain_text("blocks 0\N{EN DASH}19999")


def test_the_table_opens_to_a_thread_by_keyboard_alone(open_page):
    page = open_page(made_up.leaked_lock())
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.locator("tr:focus").count():
            break
    for key in ["ArrowRight", "ArrowDown", "ArrowDown", "ArrowRight", "ArrowDown", "ArrowRight", "ArrowDown", "Enter"]:
        page.keyboard.press(key)
    details = page.locator(".cd-selection")
    expect(details).to_contain_text("thread (0,0,0) of block (1,0,0)")
    expect(details).to_contain_text("1,059 passes")
    expect(details.locator(".cd-frame")).to_contain_text(["atomicCAS", "lock.cu:2 in acquire", "lock.cu:6 in tally"])
    expect(details).to_contain_text("thread 4 of block 0: holds the lock")
    page.keyboard.press("Escape")
    expect(selected(page, "threads")).to_have_count(0)
    page.keyboard.press("ArrowLeft")
    expect(page.locator("tr:focus")).to_contain_text("warp 0")


def test_the_table_sorts_filters_and_pages(open_page):
    page = open_page(made_up.gate())
    counts = rows(page).locator("td:nth-child(2)")
    page.get_by_role("button", name="Count").dblclick()
    expect(counts).to_have_text(["4,849,664", "269,280", "1,056"])
    for text, expected in {
        "block 3": ["255", "1"],
        "thread (1,0,0)": ["18,944", "1,056"],
        "Line 7": ["1,056"],
        "barrier blocks 0-9 warp 2": ["320"],
        "two_phases lane 0": ["7,392", "1,056"],
        "asleep": [],
    }.items():
        page.get_by_label("Filter threads").fill(text)
        expect(counts).to_have_text(expected)
    page.get_by_label("Filter threads").fill("line 1,2")
    expect(page.get_by_role("status")).to_contain_text("Cannot read")
    page.get_by_label("Filter threads").fill("root")
    page.click(".cd-twisty")
    page.get_by_text("show more of 1,024 other blocks").click()
    expect(rows(page)).to_have_count(1 + 64 + 1)


def test_the_inspectors_own_labels_are_filters(open_page):
    count = "td:nth-child(2)"
    page = open_page(made_up.gate())
    for text, expected in {
        "thread 3 of block 1": ["1"],
        "Threads 1\N{EN DASH}3, 8 and 12 of blocks 0\N{EN DASH}1": ["10"],
        "warp 1 of block 2": ["32"],
        "lane 3, thread 35 of block 7": ["1"],
        "thread 0 of blocks 0, 2, \N{HORIZONTAL ELLIPSIS}, 9": ["9"],
        "512 threads of blocks 0-1": ["2", "510"],
        "4 threads (thread 1 of blocks 0-3)": ["4"],
        "victim on line 9": ["269,280"],
    }.items():
        page.get_by_label("Filter threads").fill(text)
        expect(rows(page).locator(count)).to_have_text(expected)
    page = open_page(made_up.leaked_lock())
    for text, expected in {
        "thread (1,2,0) of block (1,1,0)": ["1"],
        "threads (0,0,0)\N{EN DASH}(4,0,0), (0,7,0) of blocks (1,0,0)\N{EN DASH}(0,1,0)": ["18"],
        "block (0-1, 1)": ["128"],
        "block 1,1": ["64"],
    }.items():
        page.get_by_label("Filter threads").fill(text)
        expect(rows(page).locator(count)).to_have_text(expected)


def test_clearing_by_keyboard_keeps_the_focus_in_place(open_page):
    page = open_page(made_up.gate())
    rows(page).first.press("Enter")
    page.get_by_role("button", name="clear").press("Enter")
    expect(selected(page, "threads")).to_have_count(0)
    expect(page.locator(".cd-selection")).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.locator(".cd-map :focus")).to_have_count(1)


@pytest.mark.parametrize("scripts", [True, False])
def test_a_cell_says_where_its_lines_count_from(open_page, scripts):
    record = made_up.hostile("cell.cu")
    for expected in (True, False):
        text = open_page(record, java_script_enabled=scripts).inner_text("body")
        assert ("line 1 is the one below %%cuda" in text) == expected
        assert "go to line" not in text
        record = made_up.gate()


def test_scrubbing_shows_the_table_at_that_time(open_page):
    page = open_page(made_up.gate())
    page.locator(".cd-plot").click(position={"x": 10, "y": 10})
    expect(rows(page)).to_contain_text(["running", "not started"])
    expect(page.locator(".cd-when")).to_have_text("at 50 ms")
    expect(page.locator(".cd-line[data-line='4']")).to_contain_text("270,336")
    for _ in range(2):
        page.get_by_role("slider").press("ArrowRight")
    expect(page.locator(".cd-when")).to_have_text("at 150 ms")
    expect(rows(page)).to_contain_text(["spinning", "at barrier", "not started"])
    page.get_by_role("slider").press("End")
    expect(page.locator(".cd-when")).to_be_empty()


def test_states_differ_by_more_than_colour(open_page):
    page = open_page(made_up.gate())
    cells = page.locator(".cd-cell").evaluate_all("cells => cells.map(c => [c.dataset.state, c.textContent])")
    glyphs = dict(cells)
    assert len(set(glyphs.values())) == len(glyphs) == 3


def test_the_map_tells_the_root_from_others_in_its_state(open_page):
    page = open_page(made_up.two_barriers())
    root, other = (page.locator(f".cd-lanes [data-key='{thread}']") for thread in (0, 1))
    expect(root).not_to_have_css("background-color", "rgba(0, 0, 0, 0)")
    expect(other).to_have_css("background-color", "rgba(0, 0, 0, 0)")
    expect(page.locator(".cd-legend")).to_contain_text("behind the root")


def test_counts_that_were_read_for_some_threads_say_for_whom(open_page):
    page = open_page(made_up.two_barriers())
    page.click("tr:has-text('269,280')")
    expect(page.locator(".cd-selection")).to_contain_text("threads 1-255 of block 0: waits at __syncthreads()")


def test_it_follows_a_dark_theme(open_page):
    page = open_page(made_up.gate(), color_scheme="dark")
    expect(page.locator(".cudadbg")).to_have_css("background-color", "rgb(21, 24, 28)")
    expect(page.locator(".cd-summary")).to_have_css("color", "rgb(228, 232, 236)")


def test_it_reads_with_scripts_off(open_page):
    text = open_page(made_up.gate(), java_script_enabled=False).inner_text("body")
    for part in ("HUNG", "does not fit", "{}  ← 1,056 spinning", "4,849,664", "stopped at 100 ms", "starting"):
        assert part in text


@pytest.mark.parametrize("scripts", [True, False])
def test_the_users_text_stays_text(open_page, scripts):
    page = open_page(made_up.hostile(), java_script_enabled=scripts)
    assert page.locator("img").count() == 0
    assert page.title().startswith("HUNG")
    assert page.inner_text("body").count("</script><img src=x") > 10
    assert page.locator(".cd-verdict").count() == scripts


def test_triton_blocks_are_programs(open_page):
    record = made_up.gate()
    record.sources[0].language = "triton"
    page = open_page(record)
    page.get_by_label("Filter threads").fill("program_id 5 spinning")
    expect(rows(page)).to_contain_text(["thread 0 of program 5"])


def test_a_finished_run_shows_its_launches_and_output(open_page):
    page = open_page(made_up.finished(["mind this"]))
    expect(page.locator(".cd-verdict")).to_contain_text(re.compile("FINISHED.*mind this"))
    expect(page.locator(".cd-output")).to_be_visible()
