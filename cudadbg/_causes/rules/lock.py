"""Why a lock never comes free."""

from __future__ import annotations

from collections.abc import Iterator

from cudadbg._causes import facts
from cudadbg._causes.evidence import Root
from cudadbg._causes.rules.base import Grounds, rule


@rule("lock-not-released", 22)
def released_too_often(root: Root) -> Iterator[Grounds]:
    """In a cycle too: the threads that could release it again are no way out."""
    yield from (Grounds(wait, over) for wait in root.among("lock") for over in wait.all(facts.OverReleased))


@rule("never-signalled", 23)
def never_free(root: Root) -> Iterator[Grounds]:
    for wait in root.among("lock"):
        start = wait.one(facts.Start)
        if (never := wait.one(facts.NeverTaken)) and (not root.is_cycle or (start and start.source == "call")):
            yield Grounds(wait, never, start)


@rule("never-signalled", 24)
def past_every_ticket(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, past) for wait in root.ends("lock") for past in wait.all(facts.PastTickets))


@rule("lock-not-released", 50)
def release_leaves_it_taken(root: Root) -> Iterator[Grounds]:
    for wait in root.ends("lock"):
        yield from (Grounds(wait, write) for write in wait.all(facts.WrongValue))


@rule("lock-not-released", 51)
def released_another(root: Root) -> Iterator[Grounds]:
    for wait in root.ends("lock"):
        yield from (Grounds(wait, wait.one(facts.Taken), other) for other in wait.all(facts.ReleasedOther))


@rule("lock-not-released", 52)
def taken_twice(root: Root) -> Iterator[Grounds]:
    for wait in root.ends("lock"):
        if (taken := wait.one(facts.Taken)) and taken.fate == "again":
            yield Grounds(wait, taken, wait.one(facts.Bypassed), wait.one(facts.NoRelease), wait.one(facts.Unreached))


@rule("lock-not-released", 53)
def release_missed(root: Root) -> Iterator[Grounds]:
    for wait in root.ends("lock"):
        missed = wait.one(facts.Bypassed) or wait.one(facts.NoRelease) or wait.one(facts.Unreached)
        yield Grounds(wait, wait.one(facts.Taken) or wait.one(facts.NoHolder), missed)
