"""Finds waits that end on today's GPUs, but not where a warp has one program counter."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import numpy as np

from cudadbg._analysis.evaluate import Evaluator
from cudadbg._analysis.loops import LoopFacts, Poll, is_fixed_address
from cudadbg._analysis.memory import written_by
from cudadbg._analysis.points import Point
from cudadbg._causes.writers import Cohort, Wanted
from cudadbg._ptx import effects
from cudadbg._ptx.graphs import reachable
from cudadbg._ptx.model import Instruction
from cudadbg._state.arguments import Arguments, Memory
from cudadbg._symbols.kernels import Kernel
from cudadbg._target.worker import Allocation, Launch

_APART = 1 << 36  # between made-up buffers
_MOST_WARPS_TRIED = 2
_MOST_POLLS_TRIED = 12  # each is tried against every write, and a healthy run waits for it
_ELECTING = frozenset({"vote", "match", "shfl", "activemask", "atom"})


def prevolta_notes(kernel: Kernel, launch: Launch) -> Iterator[str]:
    arguments = _made_up_arguments(kernel, launch)
    evaluator = Evaluator(arguments.setting(), np.zeros(1, np.int64))
    everyone = Cohort(arguments, evaluator, [kernel.entry], evaluator.threads < math.prod(launch.block))
    loops = {
        poll.access.instruction: (pace.facts, poll)
        for pace in kernel.plan.pacing.paces.values()
        for poll in pace.facts.polls
    }
    polls = ((point, *loops[point.instruction]) for point in everyone.reach() if point.instruction in loops)
    own = (each for each in polls if (frames := kernel.frames(*each[:2])) and frames[0].user)
    for point, facts, poll in itertools.islice(own, _MOST_POLLS_TRIED):
        if write := _held_write(everyone, facts, poll, point):
            is_bounded = any(by_thread for _, _, by_thread in _undecided_branches(evaluator, point))
            condition = ", if two lanes of a warp get that far" if is_bounded else ""
            yield (
                f"This would hang on a GPU before Volta{condition}: the loop on {kernel.line(point, facts)} "
                f"waits for a lane of the same warp to get to {kernel.line(write)}, after it. "
                "See it with --schedule lockstep."
            )


def _held_write(everyone: Cohort, facts: LoopFacts, poll: Poll, point: Point) -> Point | None:
    """A write that a polling lane needs, and that only other lanes of its warp make, once the loop is over."""
    if (
        not poll.access.is_strong
        or poll.access.is_mbarrier
        or not is_fixed_address(facts, poll.access)
        or _is_elected(everyone.evaluator, point)
    ):
        return None
    evaluator, arguments, test = everyone.evaluator, everyone.arguments, poll.compared_at
    pollers = np.flatnonzero(everyone.reach()[point] & everyone.members)
    address, placed = (everyone.pick(each, pollers) for each in evaluator.address(poll.access, point))
    awaited, is_known = (
        everyone.pick(each, pollers) for each in evaluator.value(poll.awaited, point.at(test or point.instruction))
    )
    after = Cohort(arguments, evaluator, point.past(facts.loop), everyone.members).reach(again=False)
    claims, regions = bool(written_by(point.code, point.instruction)), arguments.regions(poll.access)
    for index in range(len(pollers))[: 32 * _MOST_WARPS_TRIED]:
        lane = int(pollers[index])
        wanted = Wanted(
            poll,
            point,
            regions,
            int(address[index]) if placed[index] else None,
            None,
            int(awaited[index]) if is_known[index] else None,
        )
        # A lane that must first see the same value there cannot be the one that wrote it.
        alike = pollers[placed & is_known & (address == address[index]) & (awaited == awaited[index]) & (not claims)]
        held, free = None, False
        for write in everyone.writes:
            for threads, exact in write.writers(wanted):
                bits, known = (everyone.pick(each, threads) for each in write.value)
                threads = threads[(~known | wanted.accepts(bits)) & (threads != lane) & ~np.isin(threads, alike)]
                if not len(threads) or write.point == point:
                    continue
                is_after = write.point in after and write.point.block not in _blocks_in(facts, write.point)
                siblings = threads // 32 == lane // 32
                if is_after and exact and (siblings & np.isin(threads, pollers) if claims else siblings).any():
                    held = write.point
                free |= not claims and (not is_after or not (siblings | np.isin(threads // 32, pollers // 32)).all())
                free |= claims and write.point.block in _blocks_in(facts, write.point)
        if held and not free:
            return held
    return None


def _blocks_in(facts: LoopFacts, point: Point) -> set[int]:
    return facts.loop.blocks if point.code is facts.code else set()


def _is_elected(evaluator: Evaluator, poll: Point) -> bool:
    """Whether the lanes that get to the poll may be fewer than it seems: picked by a vote, an atomic or a number."""
    for test, sources, by_thread in _undecided_branches(evaluator, poll):
        is_range = test and test.op == "setp" and test.mods[0] not in ("eq", "ne")
        if (by_thread and not is_range) or any(each.op in _ELECTING for each in sources):
            return True
    return False


def _undecided_branches(
    evaluator: Evaluator, poll: Point
) -> Iterator[tuple[Instruction | None, set[Instruction], bool]]:
    """Those on the way to the poll: each one's test, all that feeds it, and whether the thread's number does."""
    for point in poll.outwards():
        code, graph = point.code, point.code.graph
        own = graph.loop_of.get(point.block) if point is poll else None
        blocks = reachable([point.block], graph.controllers.__getitem__) - {point.block, *(own.blocks if own else ())}
        for branch in map(graph.last, blocks):
            sources = reachable([branch], code.feeding)
            is_known = evaluator.value(branch.guard, point.at(branch)).known.all()
            if not is_known and not any(each.loc == poll.instruction.loc for each in sources):
                names = [leaf.name for each in sources for leaf in effects.leaves(each.operands)]
                by_thread = any(name.startswith(("%tid", "%laneid")) for name in names)
                yield code.definition(branch.guard, branch), sources, by_thread


def _made_up_arguments(kernel: Kernel, launch: Launch) -> Arguments:
    """Gives each pointer and variable a buffer of its own. Other parameters stay unknown."""
    plan, function = kernel.plan, kernel.entry.code.function
    names = [name for name, each in plan.module.variables.items() if each.space == "global"]
    pointers = [each for each, told in zip(function.params, kernel.info.parameters, strict=False) if told.is_pointer]
    allocations = [Allocation(_APART * (1 + n), _APART // 2, "symbol", name) for n, name in enumerate(names)]
    allocations += [Allocation(_APART * (1 + len(names) + n), _APART // 2, "device") for n in range(len(pointers))]
    shared = [n << 19 for n in range(len(plan.shared_variables(kernel.info.symbol)))]
    arguments = Arguments.of(
        kernel, Memory(allocations, lambda *_: None), Launch(launch.kernel, launch.grid, launch.block), shared
    )
    arguments.values |= {
        each.name: buffer.address.to_bytes(8, "little")
        for each, buffer in zip(pointers, allocations[len(names) :], strict=True)
    }
    return arguments
