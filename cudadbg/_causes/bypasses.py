"""The branches by which a thread that has taken a lock can miss its release."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cudadbg._analysis.calls import is_assert
from cudadbg._analysis.evaluate import Evaluator
from cudadbg._analysis.paths import Paths, Reached
from cudadbg._analysis.points import Point
from cudadbg._ptx.graphs import reachable
from cudadbg._state.stall import Stall

_MOST_BRANCHES = 32


class Bypass(NamedTuple):
    branch: Point
    release: Point  # the first on its other side
    side: int  # the block that leads around


def bypasses_of(stall: Stall, block: int, thread: int, take: Point, releases: set[Point]) -> Iterator[Bypass]:
    """Those that can have led this thread around every release, short of taking the lock again."""
    evaluator = Evaluator(stall.arguments.setting(), np.array([block]))
    paths, taken = Paths(stall.kernel.plan.program, None), take.instruction

    def is_end(point: Point) -> bool:
        return point in releases or (point.instruction.opcode, point.instruction.loc) == (taken.opcode, taken.loc)

    def onward(point: Point | None) -> Reached:
        return paths.explore(filter(None, [point]), stop=is_end, again=False)

    for branch in [each for each in onward(take.following()) if each.instruction.op == "bra"][:_MOST_BRANCHES]:
        code = branch.code
        starts = [branch.start_of(each) for each in code.graph.successors(branch.block)]
        met = [[each for each in onward(start) if each in releases] for start in starts]
        if all(met) or not any(met) or taken in reachable([branch.instruction], code.feeding):
            continue
        side = met.index([])
        can_take = np.broadcast_to(evaluator.outcomes(branch)[side], evaluator.threads.shape)[0, thread]
        if can_take and not _is_fatal(starts[side]):
            yield Bypass(branch, next(filter(None, met))[0], code.graph.successors(branch.block)[side])


def _is_fatal(start: Point | None) -> bool:
    """A thread that went this way would have ended the launch."""
    if not start:
        return False
    block = start.code.instructions[start.instruction.index : start.code.graph.blocks[start.block].end]
    return any(not each.guard and (is_assert(each) or each.op == "trap") for each in block)
