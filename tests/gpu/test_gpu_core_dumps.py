"""Dumps that an H100 wrote for scenarios.cu, emptied of every section that is not read. The lines are as recorded."""

import lzma
import random
from pathlib import Path

import pytest

from cudadbg._gpu.faults import describe_fault
from cudadbg._target.worker import Fault, Launch

WILD = Launch("wild", (4, 1, 1), (64, 1, 1), parameters=b"arguments")
OTHER = Launch("quick", (1, 1, 1), (1, 1, 1))


def recorded(name):
    return lzma.decompress((Path(__file__).with_name("dumps") / f"{name}.core.xz").read_bytes())


@pytest.fixture
def describe(tmp_path):
    def describe(data, code, running=(), earlier=()):
        (tmp_path / "core").write_bytes(data)
        return describe_fault(code, tmp_path / "core", running, earlier, [])

    return describe


@pytest.mark.parametrize(
    ("name", "code", "kind", "lines", "kernel", "block", "thread"),
    [
        ("misaligned", 716, "misaligned-address", [30, 34], "wild", (2, 0, 0), (2, 0, 0)),
        ("assertion", 710, "assert", [47, 51], "asserts", (0, 0, 0), (37, 0, 0)),
        ("trap", 719, "trap", [55], "traps", (0, 0, 0), (37, 0, 0)),
    ],
)
def test_the_place_and_the_thread(describe, name, code, kind, lines, kernel, block, thread):
    fault = describe(recorded(name), code)
    assert [(Path(path).name, line) for path, line in fault.frames] == [("scenarios.cu", line) for line in lines]
    assert (fault.kind, fault.exact, fault.launch.kernel, fault.block, fault.thread) == (
        kind,
        True,
        kernel,
        block,
        thread,
    )


def test_the_dump_picks_the_launch_among_those_that_were_running(describe):
    assert describe(recorded("misaligned"), 716, [OTHER, WILD]).launch == WILD


def test_a_kernel_that_had_already_ended_still_gets_the_blame(describe):
    fault = describe(recorded("exited"), 700, [OTHER], [OTHER, WILD, Launch("wild", (1, 1, 1), (1, 1, 1))])
    assert (fault.kind, fault.launch, fault.exact, fault.thread) == ("illegal-address", WILD, True, None)
    assert [line for _, line in fault.frames] == [30, 34]


@pytest.mark.parametrize("size", [0, 40, 100_000])
def test_an_unfinished_dump_leaves_the_drivers_code(describe, size):
    assert describe(recorded("trap")[:size], 700, [WILD]) == Fault(
        "illegal-address", "an access to an illegal address", WILD
    )


def test_a_damaged_dump_still_gives_a_fault(describe):
    whole, chance = recorded("assertion"), random.Random(1)
    used = [at for at, byte in enumerate(whole) if byte]
    for _ in range(200):
        data = bytearray(whole)
        for at in chance.sample(used, 40):
            data[at] = chance.randrange(256)
        assert describe(data, 710, [WILD]).message
