"""Every view of a report that a real hang gave."""

import re
import sys
from pathlib import Path

import chromium
import numpy as np
import pandas as pd
import pytest
from known_programs import PATHS
from matplotlib.figure import Figure
from playwright.sync_api import expect

import cudadbg
from cudadbg._views import files, timeline
from cudadbg._views.text import info

SOURCE = (
    """#include <stdio.h>
__device__ short stamps[3];
__device__ void await(volatile int *flag) {
    while (*flag < 9) {}
}
__global__ void relay(volatile int *flag, float *marks) {
    marks[blockIdx.x * 64 + threadIdx.x] = blockIdx.x + 0.5f;
    stamps[blockIdx.x] = 77;
    if (blockIdx.x == 0) return;
    if (threadIdx.x == 33) await(flag);
    __syncthreads();
}
int main() {
    int *flag, four = 4;
    float *marks;
    cudaMalloc(&flag, 4);
    cudaMalloc(&marks, 3 * 64 * 4);
    cudaMemcpy(flag, &four, 4, cudaMemcpyHostToDevice);
    puts("<b>before</b>");
    relay<<<3, 64>>>(flag, marks);
    cudaDeviceSynchronize();
}
"""
    + "// and so on\n" * 30
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("private")


@pytest.fixture(scope="module", params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def report(request, folder):
    (folder / "relay.cu").write_text(SOURCE)
    return cudadbg.run(folder / "relay.cu", backend=request.param, compiler_args=[f"-I{folder}"], check=False)


def test_a_whole_programs_buffers_are_as_they_were_and_are_not_shared(report, folder):
    assert report.buffers["flag"].tolist() == [4]
    assert report.buffers["marks"].dtype == np.float32 and report.buffers["marks"][::64].tolist() == [0.5, 1.5, 2.5]
    assert report.buffers["stamps"].tolist() == [77] * 3
    report.save(folder / "shared.json")
    assert cudadbg.Report.load(folder / "shared.json").buffers == {}


def test_json_loses_nothing(report, folder):
    report.save(folder / "whole.json", buffers=True)
    assert cudadbg.Report.load(folder / "whole.json")._record == report._record


@pytest.mark.parametrize("form", files.FORMS)
def test_no_form_has_a_path_of_this_machine(report, folder, form):
    text = files.render(report._record, form)
    assert report.device in text and "relay" in text
    assert not [
        path for path in (folder.parent, sys.prefix, Path(cudadbg.__file__).parent, "/usr/") if str(path) in text
    ]


def test_pandas_and_the_plots(report):
    threads = pd.DataFrame(report.threads(each=True))
    assert threads.groupby("line").size().to_dict() == {4: 2, 11: 126}
    assert threads.query("state == 'spinning'")[["block", "warp", "lane"]].values.tolist() == [[1, 1, 1], [2, 1, 1]]
    left, right = Figure().subplots(1, 2)
    report.plot_timeline(left)
    report.plot_grid(right)
    assert [label.get_text() for label in left.get_yticklabels()] == ["line 4 (root)", "line 11", "exited"]
    assert {text.get_text() for text in right.get_legend().get_texts()} == {"spinning", "at barrier", "exited"}


def test_no_thread_shows_as_running_after_progress_stopped(report):
    record = report._record
    stalled = [sample for sample in timeline.moments(record) if sample.time > record.stalled_at]
    assert {group.state for sample in stalled for group in sample.threads} == {"spinning", "at-barrier", "exited"}


def corpus_report(name, **options):
    return cudadbg.run(PATHS[name], backend="cpu", check=False, **options)


def track_labels(report):
    return [label.get_text() for label in report.plot_timeline(Figure().subplots()).axes[0].get_yticklabels()]


def test_a_parked_lane_is_parked_from_the_stall_on():
    report = corpus_report("visitor_count", schedule="lockstep")
    assert track_labels(report) == ["line 4 (root)", "line 5 (holder)"]
    assert [group.state for group in timeline.moments(report._record)[0].threads] == ["spinning", "parked"]


def test_each_caller_of_a_shared_wait_has_its_own_track():
    assert track_labels(corpus_report("staged_dot")) == ["line 16 from 31 (root)", "line 16 from 40"]


def test_a_kernel_that_died_at_once_has_no_timeline():
    assert "<h4>Timeline" not in files.render(corpus_report("edge_blur")._record, "html")


@pytest.mark.parametrize(
    ("command", "pattern"),
    [
        ("info threads line 4", r"\* +\(1,0,0\) +\(33,0,0\) +\(2,0,0\) +\(33,0,0\) +2 +spinning +relay.cu +4"),
        ("info blocks", r"1 +exited\n.* 2 +running"),
        ("info warps block 2", r"1 +0x00000002 +0xfffffffd +spinning"),
        ("info lanes", r"\* +1 +spinning +relay.cu +4"),
        ("info kernels", r"Active +\(3,1,1\) +\(64,1,1\) .*relay"),
        ("info barriers", r"126 +at barrier +relay.cu +11 .*64.*63"),
        ("where block 2 thread (33,0,0)", r"(?s)#0  await at relay.cu:4.*#1  relay at relay.cu:10.*flag"),
    ],
)
def test_the_cuda_gdb_commands(report, command, pattern):
    assert re.search(pattern, info.answer(report._record, command))


def test_the_saved_page(report, folder):
    report.save(folder / "hang.html")
    with chromium.browser() as browser:
        page = browser.new_page()
        page.goto((folder / "hang.html").as_uri())
        expect(page.locator(".cd-line[data-root]")).to_contain_text("while (*flag < 9)")
        page.click(".cd-blocks [data-key='2']")
        page.click(".cd-lanes [data-key='33']")
        expect(page.locator(".cd-selection")).to_contain_text(re.compile(r"33 of block 2.*flag.*passes.*relay.cu:10"))
        expect(page.locator(".cd-line[data-line='40']")).to_be_hidden()
        page.get_by_role("button", name=re.compile(r"show \d+ lines")).last.press("Enter")
        expect(page.locator(".cd-line[data-line='40']")).to_be_visible()
        expect(page.locator("summary").last).to_contain_text("<b>before</b>")
