"""Writes out a cause: its summary, its facts, and as many leads as keep it to a few lines of source."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from cudadbg._causes import facts
from cudadbg._causes.certainty import is_proven
from cudadbg._causes.evidence import Evidence, Waiting
from cudadbg._causes.ranking import Candidate
from cudadbg._causes.relevance import by_relevance
from cudadbg._causes.wording import waits
from cudadbg._causes.wording.citing import Citer
from cudadbg._causes.wording.fixes import fix
from cudadbg._causes.wording.sentences import tell
from cudadbg._causes.wording.summaries import summary
from cudadbg._report.model import Cause

_FEW_LINES = 5
_MOST_STEPS = 6
_LOCKSTEP = (
    "In this model of a GPU before Volta, a warp has one program counter, and stays in a loop while any lane does."
)


def write_cause(candidate: Candidate, evidence: Evidence) -> Cause:
    rule, root, grounds = candidate
    cite, wait = Citer(), grounds.wait
    headline = summary(candidate, cite)
    is_loop_of_waits = root.is_cycle and (
        rule.kind == "mbarrier-incomplete" or bool(wait.one(facts.Provider) in grounds.facts)
    )
    start = root.waits.index(wait)
    steps = [*root.waits[start:], *root.waits[:start]] if is_loop_of_waits else [wait]
    details: list[str | None] = [*_steps(steps, cite)] if is_loop_of_waits else [waits.statement(wait, cite)]
    details += [tell(each, cite) for each in grounds.facts]
    doubts = [tell(each, cite) for each in wait.all(facts.Rival)]
    is_told = any(
        isinstance(each, facts.Overwritten | facts.Wiped | facts.OverReleased | facts.Taken) for each in grounds.facts
    )
    is_told = is_told or any(each.taken_at for each in wait.all(facts.Provider))
    named = [branch for each in grounds.facts if isinstance(each, facts.Bypassed) for branch in each.branches]
    for fact in by_relevance(steps[:_MOST_STEPS], grounds.facts):
        if fact in grounds.facts or (isinstance(fact, facts.Diversion) and fact.at in named):
            continue
        trial = Citer(cite.lines)
        tell(fact, trial)
        new = trial.lines.keys() - cite.lines.keys()
        is_news = bool(new) or (isinstance(fact, facts.Background) and not (is_told and isinstance(fact, facts.Wrote)))
        if is_news and (not new or len(cite.lines) + len(new) <= _FEW_LINES):
            details.append(_named(tell(fact, cite), fact, wait) if len(steps) > 1 else tell(fact, cite))
        elif isinstance(fact, facts.Start):  # the value is worth telling without its line
            told = tell(replace(fact, at=None), cite)
            details.append(_named(told, fact, wait) if len(steps) > 1 else told)
    details += [*doubts, _LOCKSTEP if rule.kind == "warp-lockstep" else None]
    return Cause(
        rule.kind,
        [line for _, line in cite.lines],
        headline,
        "proven" if is_proven(grounds, is_hung=evidence.is_hung) else "suspected",
        [file for file, _ in cite.lines],
        list(dict.fromkeys(filter(None, details))),
        fix(candidate, evidence.language),
    )


def _named(text: str | None, fact: facts.Fact, wait: Waiting) -> str | None:
    """After the steps of a cycle, "it" could be any of their words."""
    is_about_word = isinstance(fact, facts.Start | facts.Wrote | facts.Arrival) and wait.one(facts.Polled)
    return (
        re.sub(r"\b[Ii]t\b", lambda it: waits.subject(wait).name or it[0], text, count=1)
        if text and is_about_word
        else text
    )


def _steps(steps: list[Waiting], cite: Citer) -> Iterator[str]:
    yield from (waits.step(each, cite) for each in steps[:_MOST_STEPS])
    if len(steps) > _MOST_STEPS:
        yield f"And so on for {len(steps) - _MOST_STEPS:,} more steps, back to the first."
