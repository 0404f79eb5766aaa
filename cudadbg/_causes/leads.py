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
_NEAR = 40  # lines before a host's call that are searched for its data
_JUMP = re.compile(r"\b(return|break|continue)\b")


class _Taken(NamedTuple):
    who: str | None = None  # the first thread that went that way
    times: int = 0
    share: float | None = None


class Leads:
    def __init__(self, stall: Stall, past: Past, waits_at: Sequence[Frame]) -> None:
        self._stall, self._kernel, self._past = stall, stall.kernel, past
        self._own = [each for each in waits_at if each.user]
        self._known: dict[tuple[str, int], Dependence] = {}

    def of_wait(self, of: Any) -> Iterator[Lead]:
        """Its callers, its operands, and the loops and conditions that bring threads to it."""
        yield from self._callers(self._own, "call")
        yield from self.inputs(self._own, of)
        yield from self._conditions(self._own, {}, is_wait=True)
        yield from self._exits(self._own)

    def of_needed(self, needed: Sequence[Point]) -> Iterator[Lead]:
        for point in needed:
            frames = [each for each in self._kernel.frames(point) if each.user]
            yield from self._conditions(frames, self._ways_taken(point), is_wait=False)
            if frames != self._own:
                yield from self._callers(frames, "caller")
                yield from self.inputs(frames, "written")
            yield from self._exits(frames)

    def of_steps(self, steps: Sequence[Frame]) -> Iterator[Lead]:
        """For the assignments that should move a loop towards its exit."""
        yield from (
            facts.Definition(each.at, "path") for each in self._conditions(steps, {}, is_wait=False, alone=True)
        )
        yield from (each for step in steps for each in self.inputs([step], "step"))

    def inputs(self, frames: Sequence[Frame], of: Any) -> Iterator[Lead]:
        for frame in frames:
            for depth, line in enumerate(self._dependence(frame).inputs[:_MOST_INPUTS]):
                yield facts.Definition(self.line(Frame(frame.file, line)), of, None, depth, self.line(frame))

    def launch(self) -> Iterator[Lead]:
        stall, past = self._stall, self._past
        calls = [each for each in past.calls if each.kind == "launch" and each.kernel == stall.kernel.info.symbol]
        own = [each for each in calls if each.order == past.order_of(stall)] or (calls if len(calls) == 1 else [])
        if own and (line := past.place_of(own[0])[1]):
            blocks, threads = stall.residents.grid_size, stall.residents.block_size
            yield facts.Launched(line, f"{phrases.counted(blocks, 'block')} of {phrases.counted(threads, 'thread')}")

    def data_of(self, call: Line) -> Iterator[Lead]:
        """The last line before a copy that assigns a variable which it names. Host code has no debug information."""
        frame = call.frames[0]
        for name in re.findall(r"[(,]\s*&?(\w+)(?:\.data\(\))?\s*(?=,)", self._text(frame))[1:2]:
            assigns = re.compile(rf"\b{name}\b(?:\.\w+|\[[^]]*\])*\s*(?:=[^=]|\{{)")
            before = (Frame(frame.file, line) for line in range(frame.line - 1, max(frame.line - _NEAR, 0), -1))
            if found := next((each for each in before if assigns.search(self._text(each))), None):
                yield facts.Definition(self.line(found), "copied", name, observed=False)

    def line(self, frame: Frame) -> Line:
        return phrases.line_of(self._kernel.catalogue, [frame])

    def _callers(self, frames: Sequence[Frame], of: Any) -> Iterator[Lead]:
        return (facts.Definition(self.line(outer), of, about=self.line(inner)) for inner, outer in pairwise(frames))

    def _conditions(
        self, frames: Sequence[Frame], taken: dict[int, _Taken | None], *, is_wait: bool, alone: bool = False
    ) -> Iterator[facts.Diversion]:
        """Those that a replay shows no thread to have taken are left out."""
        shared = {(frame.file, each.line) for frame in self._own for each in self._dependence(frame).conditions}
        for frame in frames:
            for line, is_loop in self._dependence(frame).conditions:
                at, seen = Frame(frame.file, line), taken.get(line, _Taken())
                way: Any = self._jump_on(at) or ("loop" if is_loop else "branch")
                if (seen or way == "loop") and not (alone and (at.file, line) in shared):
                    who, count, share = seen or _Taken()
                    yield facts.Diversion(
                        self.line(at),
                        self.line(frames[0]),
                        way,
                        who,
                        count,
                        is_wait,
                        share,
                        observed=bool(count),
                    )
                    if not is_wait and not alone:
                        yield from self.inputs([at], "condition")  # type: ignore[misc]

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

    def _ways_taken(self, goal: Point) -> dict[int, _Taken | None]:
        """For the line of each compiled branch around it, how threads went that way, or None if none did."""
        replay, found = self._past.replay(self._stall), dict[int, _Taken | None]()
        for branch, truth in _ways_around(goal) if replay else ():
            if replay and (frame := self._kernel.user_frame(test_of(branch))):
                key, before = (site_of(branch), truth), found.get(frame.line)
                who = phrases.thread_name(self._stall, *replay.firsts[key]) if key in replay.firsts else None
                away, on = (replay.counts.get((key[0], each), 0) for each in (truth, not truth))
                found[frame.line] = before or (_Taken(who, away, away / (away + on)) if who else None)
        return found

    def _dependence(self, frame: Frame) -> Dependence:
        if (key := (frame.file, frame.line)) not in self._known:
            self._known[key] = self._kernel.symbols.dependence(*key) or Dependence([], [], [])
        return self._known[key]

    def _text(self, frame: Frame) -> str:
        sources = (each for module in self._kernel.catalogue.modules() for each in module.sources.values())
        lines = next((each.text for each in sources if each.name == frame.file), "").split("\n")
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
