"""Whether a cause is proven. That the launch is hung is a separate claim, and only one of the conditions."""

from __future__ import annotations

from cudadbg._causes.facts import Rival
from cudadbg._causes.rules import Grounds


def is_settled(grounds: Grounds) -> bool:
    """Whether every fact under it was observed, and no other explanation is left."""
    return all(each.observed for each in grounds.facts) and not grounds.wait.all(Rival)


def is_proven(grounds: Grounds, *, is_hung: bool) -> bool:
    return is_hung and is_settled(grounds)
