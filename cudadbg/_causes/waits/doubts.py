"""Why the word, or the writer, that a poll is blamed on might be the wrong one."""

from __future__ import annotations

from collections.abc import Iterator

from cudadbg._causes import facts
from cudadbg._causes.past import Past
from cudadbg._causes.search import Absent
from cudadbg._causes.waits import reads
from cudadbg._causes.waits.base import Wait
from cudadbg._causes.waits.silence import signals_nearby
from cudadbg._causes.writers import Wanted, is_shared


def about_word(wait: Wait, wanted: Wanted, others: list[Wanted]) -> Iterator[facts.Rival]:
    """`others` are the loop's other words that may be the one that is missing."""
    loop, is_vague = wait.place.loop, reads.is_vague(wanted)
    if others:
        yield facts.OtherWords(named_words(wait, others))
    elif is_vague and loop and loop.polls and not reads.stays_put(wait.thread, loop, wanted.poll):
        yield facts.ManyWords()
    if is_vague and len(reads.voters(wait.thread)) > 1:
        yield facts.Pooled()


def about_queued(wait: Wait, wanted: Wanted, absent: Absent, past: Past) -> Iterator[facts.Rival]:
    """A queued launch may well write the word without having been meant to answer."""
    if not absent.work:
        return
    own = [each.point for each in signals_nearby(wait, wanted) if each.may_answer(wanted)]
    own += filter(None, [wait.search.unreached(wait.stall, wanted)])
    if not own and absent.work.after and absent.offer.cohort.arguments.kernel is wait.stall.kernel:
        own = [absent.offer.point]  # in a loop of launches, the next nearly always has the write that this one lacks
    yield from (facts.OwnWrite(wait.line(each)) for each in own[:1])
    kernel, earlier = absent.offer.cohort.arguments.kernel, past.calls_before(wait.stall, "launch")
    if not own and absent.work.after and any(each.kernel == kernel.info.symbol for each in earlier):
        yield facts.Recurring(kernel.name)


def about_search(wait: Wait, wanted: Wanted) -> Iterator[facts.Rival]:
    """Where a writer could be that the search did not count."""
    if wait.stall.kernel.hides_code:
        yield facts.HiddenCode()
    if later := wait.search.absent(wait.thread, wanted, repeats=True):
        yield facts.LaterLaunch(wait.line_of(later.offer.cohort.arguments.kernel.frames(later.offer.point)))
    if wait.search.has_unknown_work and not is_shared(wanted):
        yield facts.UnknownWork()


def about_fellows(wait: Wait, wanted: Wanted) -> Iterator[facts.Rival]:
    if found := wait.search.fellow(wait.thread, wanted):
        yield facts.FellowWaiter(wait.threads(found[0].alone).name, wait.line(found[1].point))


def named_words(wait: Wait, words: list[Wanted]) -> tuple[str, ...]:
    named = {reads.name_of(wait.thread, each): each for each in words}
    return tuple(
        name if each.value is None else f"{name} (now {reads.shown(each, each.value)})" for name, each in named.items()
    )
