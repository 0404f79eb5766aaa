"""Which threads can get from one point of a kernel to which others, through calls and known guards."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable, Iterable, Iterator

from cudadbg._analysis import arithmetic
from cudadbg._analysis.calls import Program, is_assert
from cudadbg._analysis.evaluate import EVERYONE, Evaluator, Mask
from cudadbg._analysis.points import Point, entry_of
from cudadbg._ptx.flow import ENDS_BLOCK
from cudadbg._ptx.model import Instruction

Reached = dict[Point, Mask]

_MAX_CALL_DEPTH = 6
_NOT_WORTH_NOTING = arithmetic.OPS | {"fma", "cvta", "mma"}


def is_noted(instruction: Instruction) -> bool:
    return instruction.op not in _NOT_WORTH_NOTING


class Paths:
    def __init__(self, program: Program, evaluator: Evaluator | None) -> None:
        """With no evaluator, every branch can go either way."""
        self.program = program
        self.evaluator = evaluator

    def explore(
        self, starts: Iterable[Point], *, stop: Callable[[Point], bool] | None = None, again: bool = True
    ) -> Reached:
        """Each instruction other than arithmetic that is reached, with the threads that may run it.

        A point for which `stop` holds is reached but not passed. Without `again`, no loop begins another pass.
        """
        reached: Reached = {}
        entered: Reached = {}
        queue: list[tuple[int, int, Point]] = []
        queued: set[Point] = set()
        order = itertools.count()

        def enter(point: Point, threads: Mask) -> None:
            before = entered.get(point)
            if (threads if before is None else threads & ~before).any():
                entered[point] = threads if before is None else threads | before
                if point not in queued:
                    queued.add(point)
                    # In the order of the text, most paths have met by the time a block is walked.
                    heapq.heappush(queue, (list(point.outwards())[-1].instruction.index, next(order), point))

        for start in starts:
            enter(start, EVERYONE)
        while queue:
            point = heapq.heappop(queue)[2]
            queued.remove(point)
            for target, threads in self._walk(point, entered[point], reached, stop, again):
                if target:
                    enter(target, threads)
        return reached

    def outcomes(self, point: Point) -> tuple[Mask, Mask]:
        if self.evaluator:
            return self.evaluator.outcomes(point)
        return EVERYONE, EVERYONE if point.instruction.guard else ~EVERYONE

    def skips_call(self, point: Point) -> bool:
        """Whether it is a call whose code `explore` passes over."""
        callee = self.program.callee(point.instruction) if point.instruction.op == "call" else None
        return bool(callee and not self._can_follow(point, callee.name))

    def _walk(
        self, start: Point, threads: Mask, reached: Reached, stop: Callable[[Point], bool] | None, again: bool
    ) -> Iterator[tuple[Point | None, Mask]]:
        """Goes to the end of the block, or to a call, and tells where the threads go next."""
        code, block = start.code, start.code.graph.blocks[start.block]
        for instruction in code.instructions[start.instruction.index : block.end]:
            if not is_noted(instruction):
                continue
            point = start.at(instruction)
            runs, skips = self.outcomes(point)
            running = threads & runs if instruction.guard else threads
            if not running.any():
                continue
            reached[point] = reached[point] | running if point in reached else running
            callee = self.program.callee(instruction) if instruction.op == "call" else None
            if stop and stop(point):
                pass
            elif instruction.op == "ret":
                yield point.start_of(code.graph.exit), running
            elif instruction.op in ENDS_BLOCK:
                for target in code.graph.targets(instruction):
                    yield from ((each, running) for each in _landing(point, code.graph.block_of[target], again))
            elif callee and callee.instructions and self._can_follow(point, callee.name):
                yield entry_of(callee, point), running
            elif not is_assert(instruction):
                continue
            threads = threads & skips
            if not threads.any():
                return
        yield from ((each, threads) for each in _landing(start, block.index + 1, again))

    def _can_follow(self, call: Point, callee: str) -> bool:
        callers = [each.code.name for each in call.outwards()]
        return callee not in callers and len(callers) <= _MAX_CALL_DEPTH


def _landing(source: Point, block: int, again: bool) -> list[Point | None]:
    loop = source.code.graph.loop_of.get(block)
    if not again and loop and block in loop.headers and source.block in loop.blocks:
        return [*source.past(loop)]
    return [source.start_of(block)]
