"""What the watchdog makes of a real GPU, whatever the host is doing."""

from pathlib import Path

import pytest
from gpu_support import Run

import cudadbg
from cudadbg._build.program import build_program
from cudadbg._build.source import read_source
from cudadbg._gpu.card import find_card
from cudadbg._options import Options

pytestmark = pytest.mark.gpu

SCENARIOS = Path(__file__).with_name("scenarios.cu")


def run(scenario, timeout=3):
    return cudadbg.run(SCENARIOS, args=[scenario], backend="gpu", timeout=timeout, check=False)


@pytest.mark.parametrize(
    "scenario", ["copy-back", "copy-in", "free", "reset", "load", "full-queue", "join", "streams", "graph", "pinned"]
)
def test_a_hang_is_proven(scenario):
    report = run(scenario)
    assert (report.verdict, report.kernel, report.cause.kind) == ("hung", "spin", "never-signalled")


def test_a_host_that_could_still_act_is_not_hung():
    report = run("print-and-sleep", timeout=1)
    assert (report.verdict, report.stdout) == ("timeout", "host\ndevice 5\n")


def test_a_gpu_that_is_busy_with_another_process_is_not_a_hang():
    program = build_program([read_source(SCENARIOS)], Options(), find_card())
    with Run(program, "hog") as rival:
        rival.blocked()
        assert run("slow", timeout=10).verdict == "finished"
