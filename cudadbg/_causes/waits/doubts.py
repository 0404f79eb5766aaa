"""Why the word, or the writer, that a poll is blamed on might be the wrong one."""

from __future__ import annotations

from cudadbg._causes import phrases
from cudadbg._causes.search import Absent
from cudadbg._causes.waits import reads
from cudadbg._causes.waits.base import Wait
from cudadbg._causes.waits.silence import signals_nearby
from cudadbg._causes.writers import Wanted


def about_word(wait: Wait, wanted: Wanted, others: list[Wanted]) -> list[str]:
    """`others` are the loop's other words that may be the one that is missing."""
    facts, is_vague, told = wait.place.loop, reads.is_vague(wanted), []
    if others:
        told.append(f"The loop also tests {listed_words(wait, others)}, so the missing write could be another.")
    elif is_vague and facts and facts.polls and not reads.stays_put(wait.thread, facts, wanted.poll):
        told.append("The loop goes through several words, so the missing write could be another.")
    if is_vague and len(reads.voters(wait.thread)) > 1:
        told.append("The threads pool what they read, so the missing write could be another's.")
    return told


def about_queued(wait: Wait, wanted: Wanted, absent: Absent) -> list[str]:
    """A queued launch may well write the word without having been meant to answer."""
    if not absent.work:
        return []
    kernel = wait.stall.kernel
    own = [each.point for each in signals_nearby(wait, wanted) if each.may_answer(wanted)]
    own += filter(None, [wait.search.unreached(wait.stall, wanted)])
    if not own and absent.work.after and absent.offer.cohort.arguments.kernel is kernel:
        own = [absent.offer.point]  # in a loop of launches, the next nearly always has the write that this one lacks
    return [f"Or this launch was meant to answer itself, and misses the write on {kernel.line(own[0])}."] if own else []


def listed_words(wait: Wait, words: list[Wanted]) -> str:
    named = {reads.name_of(wait.thread, each): each for each in words}
    told = [
        name if each.value is None else f"{name} (now {reads.shown(each, each.value)})" for name, each in named.items()
    ]
    return phrases.listed(told, most=3)
