"""What a rule is: a pure function from a root to the grounds for one explanation."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from cudadbg._causes.evidence import Root, Waiting
from cudadbg._causes.facts import Fact
from cudadbg._report.model import CauseKind


class Grounds:
    def __init__(self, wait: Waiting, *facts: Fact | None, also: Sequence[Waiting] = ()) -> None:
        """`wait` is at fault, and so are those in `also`. The explanation holds if the facts do."""
        self.wait, self.also = wait, also
        self.facts = [each for each in facts if each]


Judge = Callable[[Root], Iterable[Grounds]]


@dataclass(frozen=True)
class Rule:
    name: str
    kind: CauseKind
    rank: int  # of the rules that fit one root, the lowest says most
    judge: Judge


RULES: dict[str, Rule] = {}


def rule(kind: CauseKind, rank: int) -> Callable[[Judge], Judge]:
    def register(judge: Judge) -> Judge:
        RULES[judge.__name__] = Rule(judge.__name__, kind, rank, judge)
        return judge

    return register
