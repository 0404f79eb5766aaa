"""Correct code that reads or rewrites more than it uses, each beside the overrun that it must not hide."""

import re
from pathlib import Path

import numpy as np
import pytest
from differential.case import HEADER
from executor_support import Device

from cudadbg._artifacts import SourceFile
from cudadbg._build.kernels import build_kernels
from cudadbg._cpu.cards import named_card
from cudadbg._options import Options

TYPES = {"char": np.int8, "short": np.int16, "float": np.float32}


@pytest.fixture(scope="module")
def ptx():
    source = SourceFile("edges.cu", (Path(__file__).parent / "edges.cu").read_text())
    return build_kernels(source, Options(backend="cpu"), named_card()).module.ptx


def aligned(values, kind):
    room = np.zeros(len(values) * np.dtype(kind).itemsize + 64, np.uint8)
    array = room[-room.ctypes.data % 16 :][: len(room) - 64].view(kind)
    array[:] = values
    return array


def run(ptx, name, data, n=0, threads=1, **options):
    """The fault's message if there is one, and otherwise each thread's result."""
    device, out = Device(), np.zeros(threads, np.float32)
    # Reading all the other kernels each time would be most of the test's time.
    ptx = re.sub(rf"(?ms)^\.visible \.entry (?!{name}\().*?^}}$", "", ptx)
    device.run(device.executor.load(ptx).kernel(name), 1, threads, data, out, n, **options)
    return device.executor.fault.message if device.executor.fault else out.tolist()


def overruns(outcome):
    return isinstance(outcome, str) and bool(re.search("over its end|past the end", outcome))


@pytest.mark.parametrize("space", ["global", "shared"])
@pytest.mark.parametrize(("kind", "count"), [("char", 3), ("char", 13), ("short", 3), ("float", 3)])
def test_merged_reads(ptx, space, kind, count):
    # Older toolkits widen a load without saying so.
    for text in ptx, re.sub(r'\.pragma "used_bytes_mask.*', "", ptx):
        whole, short = (
            run(text, f"{space}_{kind}{count}", data, len(data), 16, shared_bytes=data.nbytes)
            for data in (aligned([1] * length, TYPES[kind]) for length in (count, count - 1))
        )
        assert whole[0] == 2**count - 1
        assert overruns(short)


def test_merged_reads_of_variables(ptx):
    assert run(ptx, "variables", 0) == [22]


def test_the_tail_of_a_vector_must_exist_only_if_it_is_used(ptx):
    assert run(ptx, "three_of_four", aligned(range(7), np.float32), threads=2) == [3, 15]
    for name, length in ("three_of_four", 6), ("all_four", 7), ("write_four", 7):
        assert overruns(run(ptx, name, aligned(range(length), np.float32), threads=2))


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("masked_byte", np.uint8),
        ("stepped_short", np.uint16),
        ("indexed_byte", np.uint8),
        ("added_byte", np.uint8),
        ("library_byte", np.uint8),
        ("byte_in_long", np.uint8),
        ("whole_int", np.int32),
    ],
)
def test_an_atomic_on_the_last_item_and_on_the_next(ptx, name, kind):
    data = aligned([0] * 9, kind)
    assert run(ptx, name, data, 8) == [0]
    assert data.tolist() == [0] * 8 + [7]
    assert overruns(run(ptx, name, data, 9))


def test_a_carry_may_leave_the_last_item_and_be_taken_back(ptx):
    data = aligned([5], np.uint16)
    assert run(ptx, "carry_taken_back", data, 0xFFFF) == [0]
    assert data[0] == 4


def test_a_byte_may_be_read_through_its_word(ptx):
    assert run(ptx, "byte_from_word", aligned(range(9), np.uint8), 8) == [8]
    assert overruns(run(ptx, "byte_from_word", aligned(range(8), np.uint8), 8))


def test_a_read_counts_if_it_is_made_whatever_becomes_of_its_value(ptx):
    assert run(ptx, "read_if_wanted", aligned([1, 2], np.float32), 2, threads=4) == [2, 4, 0, 0]
    assert overruns(run(ptx, "read_then_choose", aligned([1, 2], np.float32), 2, threads=4))


@pytest.mark.parametrize(
    ("code", "is_right"),
    [
        ("ld.u32 r, [data]; bfe.u32 s, r, 16, 8; cvt.rn.f32.u32 f, s;", True),
        ("ld.u32 r, [data]; bfe.u32 s, r, 17, 8; cvt.rn.f32.u32 f, s;", False),
        ("ld.u32 r, [data]; prmt.b32 f, r, 0, 0x4420;", True),
        ("ld.u32 r, [data]; prmt.b32 f, 0, r, 0x0007;", False),
        ("ld.u32 r, [data]; shr.s32 s, r, 20; and.b32 f, s, 0x10000;", False),
        ("ld.u32 r, [data]; mad.lo.u32 f, r, 3, 1;", False),
        ('.pragma "used_bytes_mask 0x7"; ld.u32 r, [data]; mad.lo.u32 f, r, 3, 1;', True),
        ("ld.volatile.u32 r, [data];", False),
        ("ld.param.v4.u32 {r, s, _, _}, [c]; xor.b32 f, r, s;", True),
    ],
)
def test_which_of_bytes_of_a_word_are_used_where_three_exist(code, is_right):
    ptx = f"""{HEADER}.entry k(.param .u64 a, .param .u64 b, .param .u64 c) {{
        .reg .b32 r, s, f; .reg .b64 data, out;
        ld.param.u64 data, [a]; ld.param.u64 out, [b]; mov.b32 f, 0; {code} st.b32 [out], f; }}"""
    assert overruns(run(ptx, "k", aligned([0] * 3, np.uint8))) != is_right
