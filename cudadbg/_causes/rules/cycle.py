"""Cycles of waits, and which of them is at fault."""

from __future__ import annotations

from collections.abc import Iterator

from cudadbg._causes import facts
from cudadbg._causes.evidence import Root, Waiting
from cudadbg._causes.rules.base import Grounds, rule


@rule("warp-lockstep", 5)
def parked_provider(root: Root) -> Iterator[Grounds]:
    for wait in root.waits if root.is_cycle else ():
        if any(each.is_only_parked for each in wait.all(facts.Provider)):
            yield Grounds(wait, *_links(root))
            return


@rule("wait-cycle", 60)
def waits_in_a_cycle(root: Root) -> Iterator[Grounds]:
    polls = [each for each in root.among("poll", "lock") if not each.is_sync]
    if root.is_cycle and polls:
        yield Grounds(polls[0], *_links(root), also=[*polls[1:], *(each for each in root.waits if each.is_sync)])


@rule("warp-sync-mismatch", 63)
def mask_names_absent_lanes(root: Root) -> Iterator[Grounds]:
    if root.is_cycle and (first := _foremost(root)).kind == "warp-sync":
        yield Grounds(first, *_links(root), first.one(facts.InCollective))


@rule("warp-sync-mismatch", 64)
def barrier_against_warp_sync(root: Root) -> Iterator[Grounds]:
    if root.is_cycle and root.among("warp-sync"):
        yield Grounds(_foremost(root), *_links(root))


@rule("barrier-mismatch", 65)
def both_sides_wait(root: Root) -> Iterator[Grounds]:
    if root.is_cycle and all(each.one(facts.LaterArrival) for each in root.waits):
        yield Grounds(_foremost(root), *_links(root))


@rule("barrier-mismatch", 66)
def different_barriers(root: Root) -> Iterator[Grounds]:
    if root.is_cycle:
        yield Grounds(_foremost(root), *_links(root))


def _links(root: Root) -> list[facts.Provider]:
    return [link for each in root.waits for link in each.all(facts.Provider)]


def _foremost(root: Root) -> Waiting:
    syncs = [each for each in root.waits if each.is_sync] or list(root.waits)
    return max(syncs, key=lambda each: (bool(each.one(facts.Foremost)), each.kind == "warp-sync", -each.who.count))
