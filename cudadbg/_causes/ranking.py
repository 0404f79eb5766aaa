"""Applies every rule to every root, and puts the explanations in order."""

from __future__ import annotations

from typing import NamedTuple

from cudadbg._causes.certainty import is_settled
from cudadbg._causes.evidence import Evidence, Root
from cudadbg._causes.rules import RULES, Grounds, Rule

# When one fault stops some threads, others may then lack a signal or room to start. So those come last.
CONSEQUENCES = ("not-resident", "never-signalled")


class Candidate(NamedTuple):
    rule: Rule
    root: Root
    grounds: Grounds


def explanations(evidence: Evidence) -> list[Candidate]:
    """The best for each root that has one, beginning with the cause."""
    best = (min(_candidates(root), key=lambda each: each.rule.rank, default=None) for root in evidence.roots)
    return sorted(filter(None, best), key=_rank)


def _candidates(root: Root) -> list[Candidate]:
    return [Candidate(rule, root, grounds) for rule in RULES.values() for grounds in rule.judge(root)]


def _rank(candidate: Candidate) -> tuple[bool, int, bool, int]:
    kind, is_open = candidate.rule.kind, not is_settled(candidate.grounds)
    late = CONSEQUENCES.index(kind) + 1 if kind in CONSEQUENCES else 0
    # A barrier that merely lacks threads may be waiting behind another root.
    is_vague = kind in ("barrier-mismatch", "mbarrier-incomplete") and not candidate.root.is_cycle
    return is_open and not late, late, is_vague or is_open, candidate.rule.rank * is_open
