"""The lines that bear on a wait: branches that lead around what it needs, and where its operands come from."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from cudadbg._analysis.points import Point
from cudadbg._causes import facts, phrases
from cudadbg._causes.past import Past, site_of
from cudadbg._ptx import effects
from cudadbg._ptx.model import Instruction, Operand, Reg
from cudadbg._state.stall import Stall
from cudadbg._symbols.kernels import Kernel, has_line

_MOST_LEADS = 12
_MOST_STEPS = 400
_JUMP = re.compile(r"\b(return|break|continue)\b")


def diversions(stall: Stall, needed: Sequence[Point], past: Past) -> list[tuple[facts.Diversion, Point]]:
    """Those that no thread took are left out, if that is known. Early exits come first."""
    kernel, replay, found = stall.kernel, past.replay(stall), []
    polls = {kernel.user_frame(point) for point in kernel.points if point.instruction in _polls(kernel)}
    for goal in needed:
        for branch, truth, is_loop in _ways_around(goal):
            line, around = _own_line(kernel, test_of(branch)), _own_line(kernel, goal)
            if not line or not around or (line.frames[0] in polls and not _jump_on(kernel, line)):
                continue
            way: Any = _jump_on(kernel, line) or ("loop" if is_loop else "branch")
            if not replay:
                found.append((facts.Diversion(line, around, way, observed=False), branch))
            elif count := replay.counts.get((site_of(branch), truth)):
                who = phrases.thread_name(stall, *replay.firsts[site_of(branch), truth])
                found.append((facts.Diversion(line, around, way, who, count), branch))
    return sorted(found, key=lambda pair: pair[0].way in ("loop", "branch"))[:_MOST_LEADS]


def definitions(kernel: Kernel, use: Point, operands: Iterable[Operand | None], of: Any) -> Iterator[facts.Definition]:
    """The lines that compute these operands, nearest first."""
    code = use.code
    names = [leaf.name for leaf in effects.leaves(filter(None, operands)) if isinstance(leaf, Reg)]
    pending, seen = deque(made for name in names for made in code.definitions.get(name, ())), set[Instruction]()
    while pending and len(seen) < _MOST_STEPS:
        if (made := pending.popleft()) in seen or made.space == "param" or made.op == "cvta":
            continue
        seen.add(made)
        pending += code.feeding(made)
        if has_line(made) and (line := _own_line(kernel, use.at(made))):
            yield facts.Definition(line, of)


def launched(stall: Stall, past: Past) -> Iterator[facts.Launched]:
    calls = [each for each in past.calls if each.kind == "launch" and each.kernel == stall.kernel.info.symbol]
    own = [each for each in calls if each.order == past.order_of(stall)] or (calls if len(calls) == 1 else [])
    if own and (line := past.place_of(own[0])[1]):
        blocks, threads = stall.residents.grid_size, stall.residents.block_size
        yield facts.Launched(line, f"{phrases.counted(blocks, 'block')} of {phrases.counted(threads, 'thread')}")


def test_of(branch: Point) -> Point:
    """The comparison has the line of the condition; the branch may have that of a neighbour."""
    made = branch.code.definition(branch.instruction.guard, branch.instruction)
    return branch.at(made) if made and has_line(made) else branch


def truth_for(branch: Point, successor: int) -> bool:
    """The value of its predicate that leads to that block."""
    guard = branch.instruction.guard
    assert guard
    return (successor != branch.block + 1) != guard.negated


def _ways_around(goal: Point) -> Iterator[tuple[Point, bool, bool]]:
    """Each branch that it depends on, nearest first, with the value that leads away, and whether that leaves a loop."""
    for point in goal.outwards():
        graph = point.code.graph
        pending, seen = deque(graph.controllers.get(point.block, ())), set[int]()
        while pending:
            if (block := pending.popleft()) in seen:
                continue
            seen.add(block)
            pending += graph.controllers.get(block, ())
            branch, loop = point.at(graph.last(block)), graph.loop_of.get(block)
            for side in graph.successors(block) if branch.instruction.guard else ():
                if point.block not in graph.reachable_from([side], block.__eq__):
                    yield branch, truth_for(branch, side), bool(loop and side not in loop.blocks)


def _polls(kernel: Kernel) -> set[Instruction]:
    return {
        poll.access.instruction
        for pace in kernel.plan.pacing.paces.values()
        for poll in pace.facts.polls
        if pace.facts.waits
    }


def _own_line(kernel: Kernel, point: Point) -> facts.Line | None:
    """Without the calls that lead there."""
    frame = kernel.user_frame(point)
    return phrases.line_of(kernel.catalogue, [frame]) if frame else None


def _jump_on(kernel: Kernel, line: facts.Line) -> str | None:
    """The keyword that a condition guards, on its own line or alone on the next."""
    frame = line.frames[0]
    text = next(each.text for each in kernel.module.sources.values() if each.name == frame.file).split("\n")
    own, following = (each.partition("//")[0].strip() for each in [*text, "", ""][frame.line - 1 : frame.line + 1])
    found = _JUMP.search(own) or (_JUMP.match(following) if own.endswith((")", "{", ":")) else None)
    return found[1] if found and re.search(r"\bif\b", own) else None
