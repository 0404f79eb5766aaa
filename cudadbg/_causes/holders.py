"""The threads that hold the locks of a root, and what each did."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cudadbg._causes import facts
from cudadbg._causes.waits.base import Wait
from cudadbg._report.model import Step
from cudadbg._report.roles import TOOK
from cudadbg._state.places import Place
from cudadbg._state.stall import Stall

_MOST_WAITS = 12


class Holder(NamedTuple):
    block: int
    thread: int
    steps: list[Step]


def holders(grounds: Sequence[facts.Fact], waits: list[Wait], roots: set[Place], shown: Stall) -> Iterator[Holder]:
    """Only those of the launch that is shown. Threads that hold each other up in a cycle of roots are left as roots."""
    for taken in (each for each in grounds if isinstance(each, facts.Taken) and each.who.spans):
        span = taken.who.spans[0]
        yield Holder(span.blocks[0][0], span.threads[0][0], _story(taken, grounds))
    for wait in waits[:_MOST_WAITS]:
        link = wait.link
        if link and link.deed == "release" and link.provider.stall is shown and link.provider.place not in roots:
            steps = _steps((TOOK, link.taken_at), ("would release it", link.point and wait.line(link.point, shown)))
            yield Holder(link.provider.block, link.provider.column, steps)


def _story(taken: facts.Taken, grounds: Sequence[facts.Fact]) -> list[Step]:
    if taken.fate == "again":
        return _steps((TOOK, taken.at), ("waits for it again", taken.now))
    seen = [each.branches for each in grounds if isinstance(each, facts.Bypassed) and each.is_certain]
    return _steps((TOOK, taken.at), ("left", seen[0][0] if seen and len(seen[0]) == 1 else None))


def _steps(*deeds: tuple[str, facts.Line | None]) -> list[Step]:
    return [Step(deed, list(line.frames)) for deed, line in deeds if line and line.frames]
