"""Loops that wait for nobody, or that no longer read what they wait for."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from cudadbg._causes import facts
from cudadbg._causes.evidence import Root
from cudadbg._causes.rules.base import Grounds, rule


@rule("livelock", 4)
def threads_undo_each_other(root: Root) -> Iterator[Grounds]:
    """Never more than likely: they may only take turns at a lock, to look at a value that nobody will change."""
    for wait in root.waits:
        yield from (Grounds(wait, replace(each, observed=False)) for each in wait.all(facts.Retries) if each.is_contest)


@rule("endless-loop", 13)
def cycles_through_memory(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, retries) for wait in root.ends("loop") for retries in wait.all(facts.Retries))


@rule("stale-read", 11)
def read_before_loop(root: Root) -> Iterator[Grounds]:
    """Only if reading it again would end the loop, or somebody could yet make it so."""
    for wait in root.ends("loop"):
        read, writer = wait.one(facts.ReadOnce), wait.one(facts.OtherWriter)
        if read and (read.would_exit or writer):
            yield Grounds(wait, read, writer)


@rule("endless-loop", 12)
def flag_never_cleared(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, write) for wait in root.ends("poll") for write in wait.all(facts.OnlySets))


@rule("endless-loop", 25)
def tested_word_never_changed(root: Root) -> Iterator[Grounds]:
    """A loop that works, on a word that nobody writes, was not written as a wait."""
    for wait in root.ends("poll"):
        if (busy := wait.one(facts.BusyLoop)) and not wait.one(facts.QueuedCopy):
            yield Grounds(wait, busy)


@rule("endless-loop", 26)
def outdated_swap(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, swap) for wait in root.ends("loop") for swap in wait.all(facts.OutdatedSwap))


@rule("endless-loop", 26)
def swap_compares_floats(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, test) for wait in root.ends("loop") for test in wait.all(facts.ComparesFloats))


@rule("endless-loop", 27)
def counter_too_narrow(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, counter) for wait in root.ends("loop") for counter in wait.all(facts.FullRange))


@rule("endless-loop", 27)
def search_finds_nothing(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, search) for wait in root.ends("loop") for search in wait.all(facts.Searches))


@rule("endless-loop", 28)
def runs_away(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, runaway) for wait in root.ends("loop") for runaway in wait.all(facts.Runaway))


@rule("endless-loop", 29)
def loop_repeats(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, wait.one(facts.Unchanged)) for wait in root.ends("loop") if wait.one(facts.Repeats))
