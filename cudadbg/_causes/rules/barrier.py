"""Barriers whose threads never all come."""

from __future__ import annotations

from collections.abc import Iterator

from cudadbg._causes import facts
from cudadbg._causes.evidence import Root
from cudadbg._causes.rules.base import Grounds, rule


@rule("barrier-mismatch", 21)
def group_short(root: Root) -> Iterator[Grounds]:
    """A library's barrier that is made of a poll."""
    for wait in root.ends("poll"):
        if wait.is_sync:
            yield Grounds(wait, *wait.all(facts.Away), *wait.all(facts.Exited))


@rule("barrier-mismatch", 50)
def warp_split(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, split) for wait in root.ends("barrier") for split in wait.all(facts.SplitWarp))


@rule("barrier-mismatch", 51)
def barrier_counts_too_many(root: Root) -> Iterator[Grounds]:
    for wait in root.ends("barrier"):
        short = wait.one(facts.BlockTooSmall) or wait.one(facts.Exited)
        yield Grounds(wait, *wait.all(facts.Away), wait.one(facts.NoWayThere), short)
    for wait in root.among("barrier") if root.is_cycle else ():
        yield from (Grounds(wait, exited) for exited in wait.all(facts.Exited))
