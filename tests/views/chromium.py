"""The system's Chromium, driven by Playwright."""

import contextlib
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 120_000


@contextlib.contextmanager
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    expect.set_options(timeout=PATIENCE_MS // 4)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as launched:
        yield launched


def rows(page):
    return page.locator(".cd-threads tbody tr")


def selected(page, panel):
    return page.locator(f".cd-{panel} [aria-pressed=true], .cd-{panel} [aria-selected=true]")


def selected_lines(page):
    return page.locator(".cd-line[aria-pressed=true]:visible").evaluate_all("all => all.map(x => +x.dataset.line)")
