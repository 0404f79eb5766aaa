"""Who waits where, and for what."""

from __future__ import annotations

from typing import NamedTuple

from cudadbg._causes import facts, phrases
from cudadbg._causes.evidence import Waiting
from cudadbg._causes.wording.citing import Citer

_AIMS = {"eq": "become", "ne": "change from", "ge": "reach", "gt": "exceed", "le": "fall to", "lt": "fall below"}
_DEEDS = {"join-barrier": "must arrive", "join-sync": "must come", "rejoin": "must rejoin the warp"}


class Subject(NamedTuple):
    name: str | None = None
    expected: str | None = None
    actual: str | None = None


def goal(word: facts.Polled) -> str:
    """As in "to reach 20"."""
    if not word.relation:
        return "to change"
    is_flag = (word.relation, word.awaited) == ("ne", "0")
    aim = "become non-zero" if is_flag else f"{_AIMS[word.relation]} {word.awaited}"
    return f"to {aim}" if word.mask is None else f"to {aim} under the mask {word.mask:#x}"


def subject(wait: Waiting) -> Subject:
    if word := wait.one(facts.Polled):
        return Subject(
            word.name, "to be free" if wait.kind == "lock" and not word.is_ticket else goal(word), word.value
        )
    if count := wait.one(facts.Arrivals):
        name = f"barrier {count.barrier}" if isinstance(count.barrier, int) else f"the {count.barrier}'s barrier"
        return Subject(name, phrases.counted(count.expected, "thread"), f"{count.arrived:,} waiting")
    if mask := wait.one(facts.WarpMask):
        return Subject("the warp's mask", f"{mask.named:#010x}", f"{mask.came:#010x}")
    if (phase := wait.one(facts.Phase)) and phase.expected is not None:
        actual = f"{phase.arrived} arrived, {phase.bytes:,} bytes pending, phase parity {phase.parity}"
        return Subject(phase.name, phrases.counted(phase.expected, "arrival"), actual)
    return Subject(phase.name, "the phase to complete") if phase else Subject()


def aim(wait: Waiting) -> str:
    """As in "they wait for `flag` to become 1" or "they wait at barrier 1"."""
    name, expected, _ = subject(wait)
    if (word := wait.one(facts.Polled)) and wait.kind == "lock":
        return f"for its turn at {name}" if word.is_ticket else f"for the lock in {name}"
    if wait.kind == "poll":
        return "at a barrier" if wait.is_sync else f"for {name} {expected}"
    if mask := wait.one(facts.WarpMask):
        return f"for {phrases.lanes(mask.missing)} of the same warp"
    if phase := wait.one(facts.Phase):
        return f"at the mbarrier {name}" + (
            "" if phase.awaited_parity is None else f" with parity {phase.awaited_parity}"
        )
    return {"barrier": f"at {name}", "parked": "for the rest of the warp to rejoin"}.get(
        wait.kind, "in a loop that repeats itself"
    )


def statement(wait: Waiting, cite: Citer) -> str:
    who = wait.who
    if wait.kind == "host":
        return ""
    if runaway := wait.one(facts.Runaway):
        return phrases.sentence(f"{who.name} {phrases.verb(who.count, 'have')} made {runaway.passes:,} passes")
    if wait.kind == "loop":
        told = f"{who.name} {phrases.verb(who.count, 'repeat')} the loop on {cite(wait.at)}"
    else:
        told = f"{who.name} {phrases.verb(who.count, 'wait')} on {cite(wait.at)} {aim(wait)}"
    return " ".join(filter(None, [phrases.sentence(told), _standing(wait)]))


def step(wait: Waiting, cite: Citer) -> str:
    """Its part in a cycle. Those that a sync lacks are the next step's own threads."""
    told, link = statement(wait, cite), wait.one(facts.Provider)
    if later := wait.one(facts.LaterArrival):
        return f"{told} The rest would arrive on {cite(later.at)}."
    return f"{told} {phrases.sentence(f'{link.who} {deed(link, cite)}')}" if link and link.at else told


def deed(link: facts.Provider, cite: Citer) -> str:
    if link.deed in _DEEDS:
        return _DEEDS[link.deed]
    if link.deed == "release":
        return f"took it on {cite(link.taken_at)}, and would release it on {cite(link.at)}"
    return f"would arrive on {cite(link.at)}" if link.deed == "arrive" else would_write(link, link.at, cite)


def would_write(fact: facts.Fact, at: facts.Line | None, cite: Citer) -> str:
    return f"{'would' if fact.observed else 'might'} write it{cite.on(at)}"


def _standing(wait: Waiting) -> str | None:
    """Expected against actual."""
    _, expected, actual = subject(wait)
    if (word := wait.one(facts.Polled)) and word.value and not wait.is_sync:
        return f"It is {word.value}" + (
            f", and the ticket held is {word.awaited}." if word.is_ticket and word.awaited else "."
        )
    if count := wait.one(facts.Arrivals):
        return f"It needs {expected}, and {count.arrived:,} {phrases.verb(count.arrived, 'wait')} there."
    if wait.one(facts.WarpMask):
        return f"The mask is {expected}, and the lanes that came make {actual}."
    if (phase := wait.one(facts.Phase)) and phase.expected is not None:
        told = f"Its current phase, of parity {phase.parity}, has {phase.arrived} of {expected}"
        if phase.bytes > 0:
            return f"{told}, and is {phase.bytes:,} bytes short."
        return f"{told}, and {-phase.bytes:,} bytes more than were announced." if phase.bytes else f"{told}."
    if (repeats := wait.one(facts.Repeats)) and not repeats.is_through_memory:
        if repeats.period is None:
            return "As compiled, it has no exit: it was written without one, or its condition can never change."
        if repeats.period == 1:
            return "A pass changes nothing that decides its exit."
        return f"What decides its exit comes back to the same values every {repeats.period:,} passes."
    return None
