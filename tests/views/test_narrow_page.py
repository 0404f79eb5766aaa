"""The saved file on a phone."""

import made_up_reports as made_up
import pytest
from chromium import rows
from playwright.sync_api import expect

WIDTH = 375
PHONE = {"width": WIDTH, "color_scheme": "dark", "has_touch": True}
SMALLEST_TARGET = 24  # px, by WCAG 2.2


def boxes(locator):
    return locator.evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")


@pytest.mark.parametrize("scripts", [True, False])
def test_the_page_does_not_scroll_sideways(open_page, scripts):
    for record in (made_up.leaked_lock(), made_up.hostile("long_name_" * 12)):
        page = open_page(record, java_script_enabled=scripts, **PHONE)
        assert page.evaluate("document.documentElement.scrollWidth") == WIDTH


def test_every_panel_can_be_read_and_tapped(open_page):
    page = open_page(made_up.gate(), **PHONE)
    expect(page.locator(".cd-blocks .cd-cell")).to_have_count(20)
    lines = boxes(page.locator(".cd-threads [data-column=Line]"))
    assert len(lines) == 4 and all(box["width"] > 0 and box["right"] < WIDTH for box in lines)
    assert min(min(box["width"], box["height"]) for box in boxes(page.locator(".cd-cell"))) >= SMALLEST_TARGET
    assert min(box["width"] for box in boxes(page.locator(".cd-band"))) > 0.7 * WIDTH

    for target in (".cd-blocks [data-key='0']", ".cd-blocks [data-key='992']", ".cd-blocks [data-key='1000']"):
        page.tap(target)
    page.tap(".cd-lanes [data-key='27']")
    expect(page.locator(".cd-selection")).to_contain_text("thread 27 of block 1000")
    for key in ("ArrowUp", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".cd-selection")).to_contain_text("thread 20 of block 1000")
    page.locator(".cd-band").first.tap(position={"x": 5, "y": 10})
    expect(rows(page).first).to_contain_text("running")
