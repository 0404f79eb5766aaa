import re

import made_up_reports as made_up
import pytest

from cudadbg import UsageError
from cudadbg._views.text.info import answer


def table(command, record=None):
    """The heading and the rows, split into cells. The row in focus starts with "*"."""
    lines = answer(record or made_up.gate(), command).split("\n")
    return [re.split(" {2,}", line.strip()) for line in lines]


def test_threads_have_the_columns_of_cuda_gdb():
    assert table("info threads") == [
        ["BlockIdx", "ThreadIdx", "To BlockIdx", "To ThreadIdx", "Count", "State", "Filename", "Line", "Role"],
        ["*", "(0,0,0)", "(0,0,0)", "(1055,0,0)", "(0,0,0)", "1056", "spinning", "gate.cu", "7", "root"],
        ["(0,0,0)", "(1,0,0)", "(1055,0,0)", "(255,0,0)", "269280", "at barrier", "gate.cu", "9", "victim"],
        ["(1056,0,0)", "(0,0,0)", "(19999,0,0)", "(255,0,0)", "4849664", "not started"],
    ]


@pytest.mark.parametrize(
    ("filters", "counts"),
    [
        ("block 3", [1, 255]),
        ("thread (1,0,0)", [1056, 18944]),
        ("line 7", [1056]),
        ("role victim", [269280]),
        ("threads 0\N{EN DASH}3 of block 1", [1, 3]),
        ("line gate.cu:9 block 2-3", [510]),
        ("block ( 3 , 0 ) warp 1 lane 0-3", [4]),
        ("block(1056)thread all", [256]),
        ("block current thread current", [1]),
        ("state not-started kernel 1", [4849664]),
    ],
)
def test_filters(filters, counts):
    rows = [[cell for cell in row if cell != "*"] for row in table(f"info cuda threads {filters}")[1:]]
    assert [int(row[4]) for row in rows] == counts


def test_coordinates_follow_the_shape_of_the_launch():
    rows = table("info threads block (1,1) thread (all,2)", made_up.leaked_lock())
    assert rows[1][1:6] == ["(1,1,0)", "(0,2,0)", "(1,1,0)", "(7,2,0)", "8"]


def test_a_block_with_any_live_thread_is_running():
    assert table("info blocks", made_up.leaked_lock())[1:] == [["*", "(0,0,0)", "(2,1,0)", "6", "running"]]
    assert table("info blocks block 1050-1060")[1:] == [
        ["*", "(1050,0,0)", "(1055,0,0)", "6", "running"],
        ["(1056,0,0)", "(1060,0,0)", "5", "not started"],
    ]


def test_a_divergent_warp_has_a_row_for_each_place():
    rows = table("info warps")
    assert rows[0][:3] == ["Wp", "Active Lanes Mask", "Divergent Lanes Mask"]
    assert rows[1][:5] == ["*", "0", "0x00000001", "0xfffffffe", "spinning"]
    assert rows[2][:4] == ["0", "0xfffffffe", "0x00000001", "at barrier"]
    assert len(rows) == 1 + 9


def test_lanes_show_their_own_counters():
    rows = table("info lanes block 1 warp 1", made_up.leaked_lock())
    assert [row[-2] for row in rows[1:]] == [str(1000 + 59 + thread) for thread in range(32, 64)]
    assert len(table("info lanes")) == 1 + 32


def test_kernels_and_barriers():
    assert table("info kernels")[2] == ["*", "1", "Active", "(20000,1,1)", "(256,1,1)", "1", "two_phases"]
    assert table("info barriers")[1][-3:] == ["barrier 0", "256 arrivals", "255 arrivals"]
    assert answer(made_up.leaked_lock(), "info barriers") == "No thread is at a barrier."


def test_where_gives_the_chain_the_counter_and_the_wait():
    assert answer(made_up.leaked_lock(), "where block 1 thread 3").split("\n") == [
        "[block (1,0,0), thread (3,0,0), warp 0, lane 3] spinning (root), after 1,062 passes",
        "#0  atomicCAS at atomics.hpp:112",
        "#1  acquire at lock.cu:2",
        "    2 | while (atomicCAS(lock, 0, 1) != 0) {}",
        "#2  tally at lock.cu:6",
        "    6 | acquire(lock);",
        "379 threads: wait for *lock",
        "  expected 0, actual 1",
    ]


def test_long_answers_are_cut():
    lines = answer(made_up.gate(2**22), "info lanes block all thread all").split("\n")
    assert len(lines) == 202
    assert "Narrow them with a filter" in lines[-1]


def test_nothing_to_show_is_said_so():
    assert answer(made_up.gate(), "info threads line 2") == "No CUDA threads match."
    assert answer(made_up.finished(), "where") == "No CUDA threads: the last run finished."


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("info", "The forms are"),
        ("info registers", "The forms are"),
        ("info threads sm 3", "Cannot read the filter 'sm 3'"),
        ("info threads block", "Cannot read the filter 'block'"),
        ("info threads block 20000", "no block 20000.*has 20000"),
        ("info threads thread (1,2,3,4)", "at most three"),
        ("info threads lane x", "takes a number"),
        ("info threads line seven", "takes a number"),
        ("info threads state asleep", "no state 'asleep'"),
        ("info threads role hero", "no role 'hero'"),
    ],
)
def test_mistakes_are_named(command, message):
    with pytest.raises(UsageError, match=message):
        answer(made_up.gate(), command)


def test_counts_that_were_read_in_another_block_say_so():
    record = made_up.two_barriers()
    assert "As Seen By" not in answer(record, "info barriers block 0")
    assert answer(record, "info barriers block 3 line 9").endswith("255 arrivals  block 0 thread 1-255")
