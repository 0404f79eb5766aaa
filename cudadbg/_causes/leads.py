"""The lines that bear on a wait: conditions that lead around what it needs, and where its operands come from."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from cudadbg._analysis.points import Point
from cudadbg._causes import facts, phrases
from cudadbg._causes.facts import Lead, Line
from cudadbg._causes.past import Past, site_of
from cudadbg._ptx.graphs import reachable
from cudadbg._report.model import Frame
from cudadbg._state.stall import Stall
from cudadbg._symbols.dependence import Dependence
from cudadbg._symbols.kernels import has_line

_MOST_INPUTS = 4
_TESTS = re.compile(r"\b(?:if|while|for)\b| [<>]=? |[=!]=")
_JUMP = re.compile(r"\b(return|break|continue)\b")


class _Taken(NamedTuple):
    who: str | None = None  # the first thread that went that way
    times: int = 0
    share: float | None = None


class Leads:
    def __init__(self, stall: Stall, past: Past, waits_at: Sequence[Frame]) -> None:
        self._stall, self._kernel, self._past = stall, stall.kernel, past
        self._waits_at = waits_at
        self._own = [each for each in waits_at if each.user]
        self._known: dict[tuple[str, int], Dependence] = {}

    def of_wait(self, of: Any, point: Point | None) -> Iterator[Lead]:
        """Its callers, its operands, and the loops and conditions that bring threads to it."""
        yield from self._callers(self._own, "call")
        yield from self.inputs(self._own, of)
        yield from self._conditions(self._own, self._ways_taken(point) if point else {}, is_wait=True)
        yield from self._exits(self._own)

    def of_needed(self, needed: Sequence[Point]) -> Iterator[Lead]:
        for point in needed:
            frames = [each for each in self._kernel.frames(point) if each.user]
            yield from self._conditions(frames, self._ways_taken(point), is_wait=False)
            if frames != self._own:
                yield from self._callers(frames, "caller")
                yield from self.inputs(frames, "written")
            yield from self._exits(frames)

    def of_tests(self, exits: Iterable[Point], of: Any) -> Iterator[Lead]:
        """The lines of a loop's ways out, in the function that it is written in, and what goes into them."""
        depth = len(self._waits_at)
        chains = (self._kernel.frames(test_of(each)) for each in exits)
        tests = [each[-depth] for each in chains if len(each) >= depth and each[-depth].user]
        tests = [each for each in tests if _TESTS.search(self._text(each))]
        # The compiler may merge a loop with the one around it.
        first = self._own[0].line if self._own and self._text(self._own[0]).startswith("while") else 0
        yield from (facts.Definition(self.line(each), "test") for each in tests[-1:] if each.line > first)
        yield from self.inputs([each for each in dict.fromkeys(tests) if each not in self._own], of, *self._own[:1])

    def of_other_kernel(self, write: Sequence[Frame]) -> Iterator[Lead]:
        yield from self._conditions(write, {}, is_wait=False)
        yield from self.inputs(write, "written")

    def of_steps(self, steps: Sequence[Frame], body: range) -> Iterator[Lead]:
        """For the assignments that should move a loop towards its exit."""
        yield from (
            facts.Definition(each.at, "path") for each in self._conditions(steps, {}, is_wait=False, alone=True)
        )
        for frame in [*steps, *self._own[:1]]:
            inside = (Frame(frame.file, line) for line in self._dependence(frame).inputs if line in body)
            yield from (facts.Definition(self.line(each), "progress") for each in inside if each not in steps)
        yield from self.inputs(steps, "exit", *self._own[:1])

    def inputs(self, frames: Sequence[Frame], of: Any, about: Frame | None = None) -> Iterator[Lead]:
        """Each is told as bearing on the innermost frame, or on `about`."""
        for frame in frames:
            for line in self._dependence(frame).inputs[:_MOST_INPUTS]:
                yield facts.Definition(self.line(Frame(frame.file, line)), of, about=self.line(about or frames[0]))

    def line(self, frame: Frame) -> Line:
        return phrases.line_of(self._kernel.catalogue, [frame])

    def _callers(self, frames: Sequence[Frame], of: Any) -> Iterator[Lead]:
        return (facts.Definition(self.line(outer), of, about=self.line(inner)) for inner, outer in pairwise(frames))

    def _conditions(
        self, frames: Sequence[Frame], taken: dict[int, _Taken], *, is_wait: bool, alone: bool = False
    ) -> Iterator[Lead]:
        shared = {(frame.file, each.line) for frame in self._own for each in self._dependence(frame).conditions}
        for frame in frames:
            for line, is_loop in self._dependence(frame).conditions:
                at, (who, count, share) = Frame(frame.file, line), taken.get(line, _Taken())
                way: Any = self._jump_on(at) or ("loop" if is_loop else "branch")
                if alone and (at.file, line) in shared:
                    continue
                around, call = self.line(frames[0]), None if frame is frames[0] else self.line(frame)
                yield facts.Diversion(
                    self.line(at), around, way, who, count, is_wait, share, call, observed=bool(count)
                )
                yield from () if alone else self.inputs([at], "condition", frames[0])

    def _exits(self, frames: Sequence[Frame]) -> Iterator[Lead]:
        """The conditional returns that can follow it, if any thread has left."""
        residents = self._stall.residents
        if residents.live.sum() == self._stall.started * residents.block_size:
            return
        for frame in frames[-1:]:
            later = (Frame(frame.file, line) for line in self._dependence(frame).tests_after)
            yield from (
                facts.EarlyReturn(self.line(each), observed=False) for each in later if self._jump_on(each) == "return"
            )

    def _ways_taken(self, goal: Point) -> dict[int, _Taken]:
        """For the line of each compiled branch around it, how threads went that way."""
        replay, found = self._past.replay(self._stall), dict[int, _Taken]()
        for branch, truth in _ways_around(goal) if replay else ():
            if replay and (frame := self._kernel.user_frame(test_of(branch))):
                key, before = (site_of(branch), truth), found.get(frame.line)
                who = phrases.thread_name(self._stall, *replay.firsts[key]) if key in replay.firsts else None
                away, on = (replay.counts.get((key[0], each), 0) for each in (truth, not truth))
                if not (before and before.who):
                    found[frame.line] = _Taken(who, away, away / (away + on or 1))
        return found

    def _dependence(self, frame: Frame) -> Dependence:
        if (key := (frame.file, frame.line)) not in self._known:
            self._known[key] = self._kernel.symbols.dependence(*key) or Dependence([], [], [])
        return self._known[key]

    def _text(self, frame: Frame) -> str:
        lines = self._kernel.catalogue.text_of(frame.file).split("\n")
        return "".join(lines[frame.line - 1 : frame.line]).partition("//")[0].strip()

    def _jump_on(self, frame: Frame) -> str | None:
        """The keyword that a condition guards, on its own line or alone on the next."""
        own, following = self._text(frame), self._text(Frame(frame.file, frame.line + 1))
        found = _JUMP.search(own) or (_JUMP.match(following) if own.endswith((")", "{")) else None)
        return found[1] if found and re.search(r"\bif\b", own) else None


def test_of(branch: Point) -> Point:
    """The comparison has the line of the condition; the branch may have that of a neighbour."""
    made = branch.code.definition(branch.instruction.guard, branch.instruction)
    return branch.at(made) if made and has_line(made) else branch


def truth_for(branch: Point, successor: int) -> bool:
    """The value of its predicate that leads to that block."""
    guard = branch.instruction.guard
    assert guard
    return (successor != branch.block + 1) != guard.negated


def _ways_around(goal: Point) -> Iterable[tuple[Point, bool]]:
    """Each branch that it depends on, with the value that leads away."""
    for point in goal.outwards():
        graph = point.code.graph
        for block in sorted(reachable(graph.controllers.get(point.block, ()), graph.controllers.__getitem__)):
            branch = point.at(graph.last(block))
            for side in graph.successors(block) if branch.instruction.guard else ():
                if point.block not in graph.reachable_from([side], block.__eq__):
                    yield branch, truth_for(branch, side)
