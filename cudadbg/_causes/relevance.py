"""Which of the facts that no cause depends on are most worth a line of the report."""

from __future__ import annotations

from collections.abc import Sequence

from cudadbg._causes import facts
from cudadbg._causes.evidence import Waiting
from cudadbg._causes.facts import Fact

_DEFINITIONS = {
    "test": 0,
    "path": 3,
    "step": 3.5,
    "awaited": 4,
    "operand": 4,
    "call": 4.2,
    "caller": 5.5,
    "exit": 5,
    "written": 5.5,
    "condition": 7,
}
_NEARLY_ALL = 0.9
_FURTHER = 0.6  # for each step back through the lines that compute something


def by_relevance(waits: Sequence[Waiting]) -> list[Fact]:
    """The first wait is the one at fault. "It" in a sentence means its word, so the others give only control flow."""
    own = [
        (_weight(each, waits[0]), each) for each in waits[0].facts if isinstance(each, facts.Background | facts.Lead)
    ]
    flow = (facts.Diversion, facts.EarlyReturn)
    others = [(_weight(each, wait) + 0.5, each) for wait in waits[1:] for each in wait.facts if isinstance(each, flow)]
    ran = {each.at for each in waits[0].all(facts.Wrote)}
    own = [
        pair for pair in own if not (isinstance(pair[1], facts.Arrival) and not pair[1].is_setup and pair[1].at in ran)
    ]
    return [fact for _, fact in sorted([*own, *others], key=lambda pair: pair[0])]


def _weight(fact: Fact, wait: Waiting) -> float:
    """Lower comes first."""
    changes, start = sum(each.changed for each in wait.all(facts.Wrote)), wait.one(facts.Start)
    start_weight = 8 if not start else 2.5 if start.value != "0" else 3.9 if not changes else 8
    match fact:
        case facts.EarlyReturn():
            return 1
        case facts.Start():
            return start_weight
        case facts.Definition(_, "copied"):
            return max(start_weight + 0.1, 4.3 if changes > 1 else 0)
        case facts.Wrote() if fact == wait.one(facts.Wrote) and fact.changed:
            return 2.2
        case facts.Wrote():
            return 3.7 if fact.changed else 4.1
        case facts.Diversion(_, _, "loop") if fact.share == 1 and not fact.is_wait:
            return 2.3
        case facts.Diversion(_, _, "loop"):
            return 3 if changes > 1 or wait.is_sync else 5.1
        case facts.Diversion():
            return _branch_weight(fact)
        case facts.Arrival(_, is_setup):
            return 2 if is_setup else 3.4 if fact.observed else 4.4
        case facts.Definition(_, "test") if wait.is_sync:
            return 9
        case facts.Definition(_, of, _, depth):
            return _DEFINITIONS[of] + _FURTHER * depth
        case facts.Launched():
            return 2.8 if wait.one(facts.Unreached) else 6
    return 2


def _branch_weight(branch: facts.Diversion) -> float:
    """Nearly all threads go around the work of a leader, as they should. That all do, or a few, is more telling."""
    if branch.share is None:
        return 6.5 if branch.is_wait else 4.5
    if branch.share == 1 and not branch.is_wait:
        return 2.4
    return 6.5 if branch.share > _NEARLY_ALL else 1.5 if branch.way == "return" else 3.6
