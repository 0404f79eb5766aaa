"""Phases of an mbarrier that never complete."""

from __future__ import annotations

from collections.abc import Iterator

from cudadbg._causes import facts
from cudadbg._causes.evidence import Root
from cudadbg._causes.rules.base import Grounds, rule


@rule("mbarrier-incomplete", 50)
def phase_incomplete(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, wait.one(facts.Exited)) for wait in root.ends("mbarrier"))


@rule("mbarrier-incomplete", 62)
def phases_wait_for_each_other(root: Root) -> Iterator[Grounds]:
    """A phase that has had some of what it needs is the likelier fault. Each waiter's own probe shows its phase."""
    if root.is_cycle and (waits := root.among("mbarrier")):
        yield Grounds(max(waits, key=lambda each: (_is_begun(each.one(facts.Phase)), bool(each.one(facts.Foremost)))))


def _is_begun(phase: facts.Phase | None) -> bool:
    return bool(phase and (phase.bytes or phase.arrived))
