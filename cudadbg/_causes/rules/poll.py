"""Why a polled word never gets the value that is awaited."""

from __future__ import annotations

from collections.abc import Iterator

from cudadbg._causes import facts
from cudadbg._causes.evidence import Root
from cudadbg._causes.rules.base import Grounds, rule


@rule("stale-read", 10)
def cached_read(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, stale) for wait in root.ends("poll") for stale in wait.all(facts.StaleValue))


@rule("never-signalled", 20)
def other_process(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, shared) for wait in root.ends("poll") for shared in wait.all(facts.Shared))


@rule("never-signalled", 30)
def too_narrow(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, narrow) for wait in root.ends("poll") for narrow in wait.all(facts.TooNarrow))


@rule("never-signalled", 31)
def queued_copy(root: Root) -> Iterator[Grounds]:
    """Not where the launch was to answer itself. A copy of unknown data is blamed only if no thread writes the word."""
    for wait in root.ends("poll", "lock"):
        own = (facts.Count, facts.Bypassed, facts.Unreached, facts.Skipped, facts.PastTickets)
        is_own = any(isinstance(each, own) for each in wait.facts)
        copy = wait.one(facts.QueuedCopy)
        if copy and not is_own and (copy.value is not None or wait.one(facts.NoWriter)):
            yield Grounds(wait, copy)


@rule("never-signalled", 35)
def overwritten(root: Root) -> Iterator[Grounds]:
    for wait in root.ends("poll"):
        if (lost := wait.one(facts.Overwritten)) and not ((count := wait.one(facts.Count)) and count.is_past):
            yield Grounds(wait, lost)


@rule("never-signalled", 36)
def count_wraps(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, wraps) for wait in root.ends("poll") for wraps in wait.all(facts.Wraps))


@rule("never-signalled", 36)
def count_wiped(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, wiped) for wait in root.ends("poll") for wiped in wait.all(facts.Wiped))


@rule("never-signalled", 37)
def count_not_reset(root: Root) -> Iterator[Grounds]:
    for wait in root.ends("poll"):
        if (count := wait.one(facts.Count)) and count.is_right_from_zero:
            yield Grounds(wait, wait.one(facts.Start), count)


@rule("never-signalled", 37)
def left_by_earlier_launch(root: Root) -> Iterator[Grounds]:
    """Nothing in this launch has changed it, and its own write cannot be reached or comes after the wait."""
    for wait in root.ends("poll"):
        start, is_unchanged = wait.one(facts.Start), not any(each.changed for each in wait.all(facts.Wrote))
        if start and start.source == "launch" and start.value != "0" and is_unchanged:
            yield Grounds(wait, start, facts.Unexplained(observed=False))


@rule("never-signalled", 38)
def count_past(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, each) for wait in root.ends("poll") for each in wait.all(facts.Count) if each.is_past)


@rule("never-signalled", 40)
def write_unreached(root: Root) -> Iterator[Grounds]:
    yield from (
        Grounds(wait, write, wait.one(facts.Elsewhere))
        for wait in root.ends("poll")
        for write in wait.all(facts.Unreached)
    )


@rule("never-signalled", 41)
def count_short(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, count) for wait in root.ends("poll") for count in wait.all(facts.Count))


@rule("never-signalled", 42)
def wrong_value(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, write) for wait in root.ends("poll") for write in wait.all(facts.WrongValue))


@rule("never-signalled", 43)
def own_copy(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, write) for wait in root.ends("poll") for write in wait.all(facts.OwnCopy))


@rule("wait-cycle", 44)
def mutual_wait(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, write) for wait in root.ends("poll") for write in wait.all(facts.MutualWait))


@rule("never-signalled", 45)
def write_skipped(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, write) for wait in root.ends("poll") for write in wait.all(facts.Skipped))


@rule("never-signalled", 46)
def written_elsewhere(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, write) for wait in root.ends("poll") for write in wait.all(facts.Elsewhere))


@rule("never-signalled", 47)
def no_writer(root: Root) -> Iterator[Grounds]:
    yield from (Grounds(wait, none) for wait in root.ends("poll") for none in wait.all(facts.NoWriter))


@rule("never-signalled", 90)
def unanswered(root: Root) -> Iterator[Grounds]:
    """That the writes are used up shows why only if their one writer has left, or they lie behind the wait."""
    for wait in root.ends("poll"):
        spent = wait.one(facts.Spent)
        yield Grounds(
            wait, spent, None if spent and (spent.exited or spent.is_behind) else facts.Unexplained(observed=False)
        )
