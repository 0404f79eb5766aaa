import dataclasses

import pytest

from cudadbg._causes.ranks import join_waits
from cudadbg._report.model import Collectives, Frame, HostPlace, Process


def rank(number, *groups, **more):
    """A group is its name, its ranks, the collectives made, and the operation of the last if that is unfinished."""
    parts = [
        Collectives(name, [ranks], made, made if waits else None, waits, [Frame("a.py", 7)] if waits else [])
        for name, ranks, made, waits in groups
    ]
    kernel = "nccl" if any(each.unfinished for each in parts) else None
    main = HostPlace("waiting" if kernel else "running", [Frame("a.py", 20)], is_main=True)
    return Process(100 + number, number, kernel=kernel, is_stalled=bool(kernel), main=main, collectives=parts, **more)


def test_ranks_that_disagree_on_the_operation_have_the_odd_one_first():
    names = ["all_reduce", "all_reduce", "broadcast"]
    root, cause, _ = join_waits([rank(at, ("0", (0, 2), 12, name)) for at, name in enumerate(names)])
    assert (root.rank, cause.kind) == (2, "barrier-mismatch")
    assert cause.summary.startswith("rank 2 waits in collective 12, broadcast, at line 7 of a.py; ranks 0-1 wait")


def test_a_rank_that_waits_in_another_group_is_not_blamed():
    processes = [
        rank(0, ("1", (0, 1), 2, "all_gather")),
        rank(1, ("1", (0, 1), 1, None), ("2", (1, 2), 1, "all_reduce")),
        rank(2, state="ended"),
    ]
    assert join_waits(processes).cause.summary.endswith("of group 2, all_reduce, at line 7 of a.py; rank 2 has ended.")


@pytest.mark.parametrize(("size", "unseen"), [(2, []), (4, ["Nothing is known of ranks 2-3 in that group."])])
def test_nobody_is_blamed_if_all_who_were_seen_have_come(size, unseen):
    _, cause, told = join_waits([rank(each, ("0", (0, size - 1), 3, "all_reduce")) for each in range(2)])
    assert (cause, told[1:]) == (None, unseen)


@pytest.mark.parametrize("change", [{"is_stalled": False}, {"kernel": "matmul"}])
def test_a_collective_that_is_young_or_behind_other_work_blames_nobody(change):
    ahead = dataclasses.replace(rank(0, ("0", (0, 1), 250, "all_reduce")), **change)
    assert join_waits([ahead, rank(1, ("0", (0, 1), 225, None))]).cause is None


def test_ranks_that_wait_for_nothing_give_nothing_to_say():
    assert join_waits([rank(each, ("0", (0, 1), 3 + each, None)) for each in range(2)]) == (None, None, [])
