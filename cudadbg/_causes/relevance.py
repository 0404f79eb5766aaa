"""Which of the facts that no cause depends on are most worth a line of the report.

Each gets a tier, by how likely its kind is to be the line to change, given what else is known of the wait.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

from cudadbg._causes import facts
from cudadbg._causes.evidence import Waiting
from cudadbg._causes.facts import Fact

_FIRST, _LIKELY, _FAIR, _POSSIBLE, _REMOTE, _CLEARED = 0, 2, 3, 4, 6, 9
_NEARLY_ALL = 0.9
_DEFINITIONS = {
    "test": _FIRST,
    "step": _LIKELY,
    "path": _LIKELY,
    "progress": _LIKELY,
    "awaited": _POSSIBLE,
    "operand": _FAIR,
    "exit": _POSSIBLE,
    "call": _POSSIBLE,
    "caller": _POSSIBLE,
    "written": _POSSIBLE,
    "stored": _POSSIBLE,
}
_USES = {"test": _FAIR, "answer": _POSSIBLE, "address": _POSSIBLE, "way": _POSSIBLE}


def by_relevance(waits: Sequence[Waiting], grounds: Sequence[Fact]) -> list[Fact]:
    """Leads that the evidence clears are left out, and so are weak ones where the cause has a line to change."""
    is_placed = any(
        isinstance(each, facts.Bypassed | facts.NeverTaken | facts.Wiped) and each.observed for each in grounds
    )
    limit = _POSSIBLE + 1 if is_placed else _CLEARED
    return [fact for tier, fact in weighed(waits) if tier < limit or isinstance(fact, facts.Background)]


def weighed(waits: Sequence[Waiting]) -> list[tuple[float, Fact]]:
    """The first wait is the one at fault. "It" in a sentence means its word, so the others give only some leads."""
    named = (facts.Diversion, facts.EarlyReturn, facts.Origin)
    others = [(tier + 0.5, each) for wait in waits[1:] for tier, each in _tiers(wait) if isinstance(each, named)]
    return sorted([*_tiers(waits[0]), *others], key=lambda pair: pair[0])


def _tiers(wait: Waiting) -> Iterator[tuple[float, Fact]]:
    """Each further line about one suspect comes a tier later, so that no suspect crowds out the others."""
    ran, lines = {each.at for each in wait.all(facts.Wrote)}, dict[Hashable, dict[facts.Line, int]]()
    branch = None
    for fact in wait.facts:
        branch = fact if isinstance(fact, facts.Diversion) else branch
        if isinstance(fact, facts.Arrival) and not fact.is_setup and fact.at in ran:
            continue
        if isinstance(fact, facts.Origin | facts.Definition):
            suspect = (
                fact.of,
                fact.name if isinstance(fact, facts.Origin) else fact.of == "condition" and branch and branch.at,
            )
            own = lines.setdefault(suspect, {})
            tier = _of_condition(branch, wait) if branch and fact.of == "condition" else _tier(fact, wait)
            yield tier + own.setdefault(fact.at, len(own)), fact
        elif isinstance(fact, facts.Background | facts.Lead):
            yield _tier(fact, wait), fact


def _tier(fact: Fact, wait: Waiting) -> float:
    changes = sum(each.changed for each in wait.all(facts.Wrote))
    match fact:
        case facts.EarlyReturn():
            return _FIRST
        case facts.Start():
            return _of_start(wait) + (_FAIR if any(each.of == "word" for each in wait.all(facts.Origin)) else 0)
        case facts.Origin(_, "word"):
            return _of_start(wait)
        case facts.Origin(_, "size"):
            return _LIKELY
        case facts.Origin(_, "grid" | "block"):
            return _of_shape(wait) + 1
        case facts.Origin(_, "constant"):
            return _REMOTE
        case facts.Origin(_, "data", "test") if wait.one(facts.Searches):
            return _LIKELY
        case facts.Origin(_, _, use):
            return _USES[use]
        case facts.Filled(_, use, name):
            return _REMOTE if any(each.name == name for each in wait.all(facts.Origin)) else _USES[use] + 1
        case facts.OtherKernel(_, _, is_launch):
            return _REMOTE if is_launch else _LIKELY if wait.kind != "loop" or wait.one(facts.Searches) else _POSSIBLE
        case facts.Wrote() if fact == wait.one(facts.Wrote):
            return _LIKELY - 1
        case facts.Wrote():
            return _POSSIBLE if fact.changed else _FAIR
        case facts.Diversion(_, _, "loop") if fact.share == 1 and not fact.is_wait:
            return _LIKELY
        case facts.Diversion(_, _, "loop"):
            return _FAIR - 0.5 if wait.is_sync else _FAIR + 0.5 if changes > 1 else _POSSIBLE
        case facts.Diversion():
            return _of_branch(fact, wait)
        case facts.Arrival() if wait.one(facts.NeverTaken):
            return _REMOTE
        case facts.Arrival(_, is_setup):
            return _LIKELY if is_setup else _FAIR if fact == wait.one(facts.Arrival) else _POSSIBLE
        case facts.Definition(_, "test") if wait.is_sync:
            return _CLEARED
        case facts.Definition(_, of):
            return _DEFINITIONS[of]
        case facts.Launched():
            return _of_shape(wait)
    return _LIKELY


def _of_start(wait: Waiting) -> float:
    """A lock that was taken began free, and a word that threads moved on from 0 most likely began as it should."""
    start, writes = wait.one(facts.Start), wait.all(facts.Wrote)
    if wait.one(facts.Taken):
        return _CLEARED
    if wait.one(facts.NeverTaken) or wait.one(facts.Elsewhere) or (start and start.value != "0"):
        return _LIKELY
    return _CLEARED if any(each.changed for each in writes) or wait.one(facts.OtherKernel) else _FAIR


def _of_condition(branch: facts.Diversion, wait: Waiting) -> float:
    """What goes into a condition is less likely than the condition, and a loop's bound is mostly on its own line."""
    return _REMOTE if branch.is_wait or branch.way == "loop" else max(_FAIR, _tier(branch, wait) + 0.5)


def _of_shape(wait: Waiting) -> float:
    return _FAIR if wait.one(facts.Unreached) or wait.one(facts.Count) or wait.one(facts.BlockTooSmall) else _REMOTE


def _of_branch(branch: facts.Diversion, wait: Waiting) -> float:
    """Nearly all threads go around the work of a leader, as they should. That all do, or a few, is more telling."""
    if not branch.is_wait and any(each.is_past for each in wait.all(facts.Count)):
        return _FAIR  # it may have let too many through
    if branch.share == 0:
        return _CLEARED
    if branch.share is None:
        return _REMOTE if branch.is_wait else _LIKELY if branch.way == "return" else _POSSIBLE
    if branch.share == 1:
        return _LIKELY
    if branch.share > _NEARLY_ALL:
        return _REMOTE
    if branch.is_wait or wait.kind == "loop":
        return _POSSIBLE
    return _FIRST if branch.way == "return" else _FAIR
