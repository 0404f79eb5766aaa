"""Waits for threads that cannot start."""

from __future__ import annotations

from collections.abc import Iterator

from cudadbg._causes import facts
from cudadbg._causes.evidence import Root
from cudadbg._causes.rules.base import Grounds, rule


@rule("not-resident", 20)
def grid_too_large(root: Root) -> Iterator[Grounds]:
    for wait in root.ends("poll", "lock", "mbarrier"):
        yield from (Grounds(wait, blocks) for blocks in wait.all(facts.Unstarted))


@rule("not-resident", 20)
def queued_launch(root: Root) -> Iterator[Grounds]:
    for wait in root.ends("poll", "lock", "mbarrier"):
        yield from (Grounds(wait, launch) for launch in wait.all(facts.QueuedLaunch))


@rule("not-resident", 20)
def one_warp_at_a_time(root: Root) -> Iterator[Grounds]:
    for wait in root.ends("poll", "lock", "mbarrier", "barrier"):
        yield from (Grounds(wait, warps) for warps in wait.all(facts.LaterWarps))
