"""How findings and schedules reach the user. What is found is tested by `programs/races` and `checks/`."""

import json
import re

import numpy as np
import pytest
from frontend_support import cudadbg as command_line
from known_programs import PATHS

import cudadbg

RACY = "__global__ void add(int *total) {\n    *total += threadIdx.x;\n}"
TICKETS = r"""#include <cstdio>
__device__ int next;
__global__ void draw() { printf("%d", atomicAdd(&next, 1) * 10 + blockIdx.x); }
int main() { draw<<<4, 1>>>(); cudaDeviceSynchronize(); }
"""
LARGE = """__global__ void fill(int *out) { out[blockIdx.x * blockDim.x + threadIdx.x] = 1; out[0] += 1; }
int main() { int *out; cudaMalloc(&out, 4 << 19); fill<<<2048, 256>>>(out); cudaDeviceSynchronize(); }
"""


@pytest.mark.parametrize(
    ("options", "status", "is_found"), [([], 0, True), (["--check"], 123, True), (["--no-check"], 0, False)]
)
def test_only_asking_for_checks_changes_the_exit_status(tmp_path, options, status, is_found):
    done = command_line("run", PATHS["block_total"], "--backend", "cpu", "--json", tmp_path / "r.json", *options)
    findings = json.loads((tmp_path / "r.json").read_text())["findings"]
    assert (done.returncode, bool(findings), "Race: " in done.stderr) == (status, is_found, is_found)
    if is_found:
        assert re.search(r"part\[\d+\]", findings[0]["summary"])
        assert "Race: " in command_line("show", tmp_path / "r.json").stdout


def test_in_python_a_finding_raises_only_if_it_was_asked_for():
    assert [each.kind for each in cudadbg.run(PATHS["block_total"], backend="cpu").findings] == ["race"]
    with pytest.raises(cudadbg.FindingError, match="Race"):
        cudadbg.run(PATHS["block_total"], sanitize=True)


def test_a_launch_from_python_is_checked_and_each_has_its_own_findings():
    kernels, total = cudadbg.compile(RACY, sanitize=True), np.zeros(1, np.int32)
    with pytest.raises(cudadbg.FindingError) as caught:
        kernels.add[1, 64](total)
    assert [(each.kind, each.lines) for each in caught.value.report.findings] == [("race", [2, 2])]
    kernels.add[1, 1](total)
    assert cudadbg.last().findings == []


def test_a_report_says_what_was_too_large_to_check_unasked():
    unasked = cudadbg.run(LARGE, backend="cpu")
    assert not unasked.findings and "not all checked" in str(unasked)
    assert unasked._record.unchecked[0].startswith("fill was not checked")
    asked = cudadbg.run(LARGE, sanitize=True, check=False)
    assert asked.findings and not asked._record.unchecked


def test_a_seed_repeats_the_schedule_that_failed():
    found = cudadbg.run(PATHS["ring_mixer"], explore=200, check=False)._record
    again = cudadbg.run(PATHS["ring_mixer"], seed=found.seed, check=False)._record
    assert (found.verdict, again.seed) == ("hung", found.seed)
    assert (again.cause, again.threads) == (found.cause, found.threads)
    assert cudadbg.run(PATHS["ring_mixer"], backend="cpu")._record.seed is None


def test_output_that_depends_on_the_schedule_is_pointed_out():
    report = cudadbg.run(TICKETS, explore=30)
    assert "30 schedules were tried" in report.notes[0]
    seeds = re.findall(r"--seed (\d+)", report.notes[1])
    assert len({cudadbg.run(TICKETS, seed=int(each)).stdout for each in seeds}) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sanitize": True, "backend": "gpu"}, "needs the CPU"),
        ({"explore": 0}, "whole number"),
        ({"explore": 5, "seed": 1}, "one schedule"),
    ],
)
def test_options_that_cannot_be_met_are_refused(options, message):
    with pytest.raises(cudadbg.UsageError, match=message):
        cudadbg.run(TICKETS, **options)
