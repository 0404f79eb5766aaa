from pathlib import Path

import numpy as np
import pytest
from differential.case import HEADER
from executor_support import Device

from cudadbg._errors import UnsupportedError

LINES = (Path(__file__).parent / "kernels.cu").read_text().splitlines()


def line(mark):
    return next(number for number, text in enumerate(LINES, 1) if text.endswith(f"// {mark}"))


@pytest.fixture
def device():
    return Device()


@pytest.fixture
def run(device, module):
    """Returns the fault."""

    def run(name, *arguments, blocks=4, threads=64):
        device.run(device.executor.load(module.ptx).kernel(name), blocks, threads, *arguments)
        return device.executor.fault

    return run


@pytest.mark.parametrize(
    ("name", "index", "message"),
    [
        ("write_global", 100, "a 4-byte write just past the end of a buffer of 400 bytes"),
        ("write_global", 104, "a 4-byte write 16 bytes past the end of a buffer of 400 bytes"),
        ("write_global", -1, "a 4-byte write 4 bytes before the start of a buffer of 400 bytes"),
        ("read_shared", 65, "a 4-byte read 4 bytes past the end of the block's 256 bytes of shared memory"),
        ("read_shared", -2, "a 4-byte read 8 bytes before the start of the block's 256 bytes of shared memory"),
        ("write_local", 8, "a 4-byte write just past the end of the thread's 32 bytes of local memory"),
    ],
)
def test_an_index_out_of_range(run, name, index, message):
    whole = np.zeros(300, np.int32)
    fault = run(name, whole[100:200], index)
    assert (fault.kind, fault.message) == ("illegal-address", message)
    assert (fault.block, fault.thread, fault.frames[-1][1]) == ((2, 0, 0), (37, 0, 0), line(name))
    assert not whole[:100].any() and not whole[200:].any()


@pytest.mark.parametrize(("name", "index"), [("write_global", 99), ("read_shared", 63), ("write_local", 7)])
def test_the_last_item_is_in_range(run, name, index):
    assert run(name, np.zeros(100, np.int32), index) is None


@pytest.mark.parametrize(
    ("offset", "kind", "ending"),
    [(4, "misaligned-address", "not aligned to 8 bytes"), (16, "illegal-address", "running over its end")],
)
def test_a_wide_read_of_bytes(run, offset, kind, ending):
    fault = run("read_bytes", np.zeros(20, np.uint8), offset, np.zeros(1))
    assert fault.kind == kind
    assert fault.message.startswith(f"an 8-byte read at offset {offset} of a buffer of 20 bytes")
    assert fault.message.endswith(ending)


def test_small_atomics_may_use_the_word_around_the_last_byte_but_not_the_next(run):
    whole = np.zeros(16, np.uint8)
    assert run("mark_bytes", whole[:10], blocks=1, threads=10) is None
    assert whole.tolist() == [4, 3, 3, 4, 3, 3, 4, 3, 3, 4] + [0] * 6
    assert "past the end" in run("mark_bytes", whole[:10], blocks=1, threads=13).message


def test_printf_reads_a_string_no_further_than_its_precision(run, device):
    letters = np.frombuffer(b"abc", np.uint8).copy()
    assert run("print_letters", letters, 2, blocks=1, threads=1) is None
    assert device.printed == [b"abc ab|"]
    assert "past the end" in run("print_letters", letters, 4, blocks=1, threads=1).message


def test_a_null_pointer(run):
    assert "through a null pointer" in run("write_global", 0, 0).message


def test_a_host_pointer(run):
    host = np.zeros(4, np.int32)
    assert "host pointer" in run("write_global", host.ctypes.data, 0).message
    assert not host.any()


def test_a_buffer_that_was_freed(run, device):
    address = device.address(np.zeros(4, np.int32))
    device.executor.unregister(address)
    assert "of a buffer of 16 bytes that was freed" in run("write_global", address, 0).message


def test_a_fault_in_a_function_names_the_call_too(run):
    fault = run("call_bump", np.zeros(4, np.int32), 4)
    assert [number for path, number in fault.frames if path.endswith("kernels.cu")] == [line("bump"), line("call_bump")]


def test_endless_recursion(run):
    assert "nested too deeply" in run("recurse_forever", np.zeros(1, np.int32)).message


def test_a_call_through_a_wild_pointer(run):
    assert "not a device function" in run("call_pointer", 0x1234, np.zeros(1, np.int32)).message


def test_a_failed_assertion(run):
    fault = run("insist")
    assert (fault.kind, fault.block, fault.thread) == ("assert", (2, 0, 0), (37, 0, 0))
    assert "`!is_culprit()` failed" in fault.message


def test_the_heap_is_checked_and_has_a_limit(run):
    allocated = np.ones(1, np.int32)
    assert run("use_heap", 9 << 20, 0, allocated, blocks=1, threads=1) is None
    assert not allocated[0]
    assert "just past the end of a buffer of 10 bytes" in run("use_heap", 10, 10, allocated, threads=1).message


def test_only_code_that_is_reached_is_refused(run):
    assert run("count_events", 0, np.zeros(1, np.int32)) is None
    with pytest.raises(UnsupportedError, match=f"%pm0, on line {line('count_events')} of kernels.cu.*--backend gpu"):
        run("count_events", 1, np.zeros(1, np.int32))


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("wgmma.fence.sync.aligned;", "wgmma.fence"),
        ("cp.async.bulk.prefetch.tensor.1d.L2.global [l, {r}];", "cp.async.bulk.prefetch.tensor"),
        ("multimem.ld_reduce.add.u32 r, [l];", "multimem"),
        ("call.uni elsewhere, ();", "a call to elsewhere"),
    ],
)
def test_what_cannot_run_is_refused_by_name(device, code, name):
    ptx = f"{HEADER}.extern .func elsewhere();\n.entry k() {{ .reg .b32 r; .reg .b64 l; {code} ret; }}"
    with pytest.raises(UnsupportedError, match=name):
        device.run(device.executor.load(ptx).kernel("k"), 1, 128)
