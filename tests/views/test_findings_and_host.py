"""The inspector's findings, host threads and streams, in a real browser."""

import re

import made_up_reports as made_up
from chromium import selected, selected_lines
from known_programs import PATHS
from playwright.sync_api import expect

import cudadbg
from cudadbg._report.model import Finding, Frame, HostPlace, QueuedWork, Source, StreamQueue

RACY = (
    "__global__ void shift(int *x) {\n    x[threadIdx.x] = 1;\n"
    + "\n" * 40
    + "    x[64 + threadIdx.x] = x[63 - threadIdx.x];\n}\n"
    + "int main() { int *x; cudaMalloc(&x, 512); cudaMemset(x, 0, 512); shift<<<1, 64>>>(x); cudaDeviceSynchronize(); }"
)


def test_picking_a_finding_selects_both_its_lines(open_page):
    page = open_page(cudadbg.run(RACY, sanitize=True, check=False)._record)
    page.locator(".cd-finding", has_text=re.compile("Race: .*line 43")).click()
    assert selected_lines(page) == [2, 43]
    for line in (2, 43):
        expect(page.locator(f".cd-line[data-line='{line}']")).to_be_in_viewport()
        expect(page.locator(f".cd-line[data-line='{line}'] .cd-role")).to_have_text("race")
    page.keyboard.press("Escape")
    assert selected_lines(page) == []


def test_findings_lead_by_keyboard_into_other_and_long_files(open_page):
    record = made_up.gate()
    record.sources.append(Source("long.cuh", "step();\n" * 9000))
    record.findings = [Finding("race", [7], made_up.HOSTILE, ["gate.cu"])]
    record.findings += [Finding("uninitialised", [200 * at], "unset.", ["long.cuh"]) for at in range(1, 41)]
    record.unchecked = ["scan was not checked: it is too large."]
    page = open_page(record, 375, color_scheme="dark")
    page.locator(".cd-finding").first.press("Enter")
    expect(selected(page, "threads")).to_contain_text(["spinning"])
    for key in ("End", "Enter"):
        page.keyboard.press(key)
    assert selected_lines(page) == [8000]
    expect(page.locator(".cd-finding:focus")).to_have_attribute("aria-pressed", "true")
    expect(page.locator(".cd-findings")).to_contain_text(re.compile("</script>.*scan was not checked"))


def test_the_hosts_part_in_a_hang_is_open_and_leads_to_its_lines(open_page):
    page = open_page(cudadbg.run(PATHS["grad_merge"], backend="cpu", check=False)._record)
    page.locator("tr", has_text="waits in cudaFreeHost").click()
    assert selected_lines(page) == [28, 55]
    page.locator("tr", has_text="main").press("Enter")
    expect(page.locator(".cd-line[aria-pressed=true]")).to_contain_text("join")
    expect(page.locator(".cd-line[aria-pressed=true]")).to_be_in_viewport()
    page.get_by_role("group", name="Streams").locator("tbody tr").first.click()
    assert selected_lines(page) == [16, 58]


def test_one_host_thread_that_waits_for_one_stream_is_folded_away(open_page):
    record = made_up.gate()
    record.host = [HostPlace("waiting", [Frame("gate.cu", 1)], "cudaMemcpy", is_main=True)]
    record.streams = [StreamQueue([QueuedWork("two_phases", "running")], omitted=3)]
    page = open_page(record)
    expect(page.locator("td", has_text="waits in cudaMemcpy")).to_be_hidden()
    page.locator("summary", has_text="Streams").press("Enter")
    expect(page.locator("td", has_text="3 more")).to_be_visible()
