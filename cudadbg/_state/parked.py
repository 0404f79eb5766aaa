"""Works out where the lanes are that stopped between probes, held up by another lane of their warp."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from cudadbg._analysis.evaluate import EVERYONE, Mask
from cudadbg._analysis.memory import Access, written_by
from cudadbg._analysis.paths import Reached, is_noted
from cudadbg._analysis.points import Point
from cudadbg._analysis.rejoin import rejoin_points
from cudadbg._analysis.syncs import Sync, sync_of
from cudadbg._ptx.graphs import reachable
from cudadbg._ptx.model import Imm
from cudadbg._state.places import Place, sync_state
from cudadbg._state.snapshot import beside
from cudadbg._state.stall import Stall

_NOBODY = ~EVERYONE


@dataclass
class Parking:
    """What these lanes could yet do, should they only be slow."""

    writes: list[Access] = field(default_factory=list)
    sleeps: int = 0
    inferred: bool = False
    short_of_sync: bool = False  # some are not known to be at a sync
    beside_sync: bool = False  # some are held by a lane that does not spin


def park(stall: Stall, moving: Mask = _NOBODY) -> Parking | None:
    """Moves them in the layout. None if some silent thread has nothing to hold it, and so may be running."""
    layout, parking = stall.layout, Parking()
    left = layout.at("running") & ~moving
    for last in layout.among(left):
        if not last.point or (last.site and last.site.kind in ("library", "recursion")):
            return None
    holders = [place for place in layout.among(stall.residents.live & ~left) if place.loop or place.sync]
    for holder in sorted(holders, key=lambda place: not place.loop):
        near = left & beside(layout.members(holder) & ~left)
        for last in layout.among(near):
            left &= ~_rejoin(stall, parking, holder, last, near & layout.members(last))
    return None if left.any() else parking


def _rejoin(stall: Stall, parking: Parking, holder: Place, last: Place, lanes: Mask) -> Mask:
    """Places those of the lanes that can get from their last probe to where they would meet the holder again."""
    assert last.point and holder.point
    probed = stall.kernel.probed_syncs

    def would_publish(point: Point) -> bool:
        site = probed.get(point.instruction)
        return bool(site and site.sync) and (point == holder.point or site.sync.kind != "warp-sync")  # type: ignore[union-attr]

    reached = stall.paths.explore([last.point] if last.loop else last.resumes, stop=would_publish)
    placed = np.zeros_like(lanes)
    # The assembler may have a warp gather before the probe of a sync, so lanes can be at one without having said so.
    syncs = [
        each
        for each in reached
        if each != holder.point and (sync := sync_of(each.instruction)) and sync.kind == "warp-sync"
    ]
    for meeting in [*_meeting_points(holder), *(syncs if len(syncs) == 1 else ())]:
        here = lanes & ~placed & reached.get(meeting, False)
        if here.any():
            _settle(stall, parking, holder, meeting, here)
            placed |= here
    if placed.any():
        parking.inferred = True
        parking.beside_sync |= not holder.loop
        ahead = [point for point in reached if point.instruction.op == "nanosleep" or _writes(point)]
        ahead = [point for point in ahead if (reached[point] & placed).any()]
        parking.writes += [access for point in ahead for access in _writes(point)]
        parking.sleeps = max(parking.sleeps, sum(point.instruction.op == "nanosleep" for point in ahead))
    return placed


def _meeting_points(holder: Place) -> Iterator[Point]:
    """The post-dominators of where the holder is, nearest first, out through its callers."""
    assert holder.point
    for point in holder.point.outwards():
        graph, loop = point.code.graph, holder.loop.loop if holder.loop and point is holder.point else None
        if not loop:
            yield from _noted(point.following())
        block = point.block
        while (block := rejoin_points(graph).get(block, graph.exit)) != graph.exit:
            if not loop or block not in loop.blocks:
                yield from _noted(point.start_of(block))
    # A loop with no way out has no post-dominator, but the branches that lead to it have.
    if holder.loop:
        graph = holder.point.code.graph
        for block in sorted(reachable([holder.point.block], graph.predecessors), reverse=True):
            for other in graph.successors(block):
                if holder.point.block not in graph.reachable_from([other]):
                    yield from _noted(holder.point.start_of(other))


def _noted(point: Point | None) -> Iterator[Point]:
    while point and not is_noted(point.instruction):
        point = point.following()
    yield from filter(None, [point])


def _settle(stall: Stall, parking: Parking, holder: Place, meeting: Point, lanes: Mask) -> None:
    kernel, layout = stall.kernel, stall.layout
    reached = stall.paths.explore([meeting], stop=_halts)
    ends = {point: lanes & threads for point, threads in reached.items() if _halts(point)}
    one_way = sum((threads.astype(np.int8) for threads in ends.values()), np.zeros(lanes.shape, np.int8)) == 1
    idle = ~_busy(stall, reached)
    sides = tuple(_other_sides(holder)) if stall.schedule == "lockstep" else ()
    for point, threads in ends.items():
        if not (sync := sync_of(point.instruction)) or sides:
            continue
        # Where lanes run on their own, they only stop at a warp sync, whatever comes before it.
        goes_on = stall.schedule != "lockstep" and sync.kind == "warp-sync"
        operand, known = _operand(stall, point, sync)
        here = threads & one_way & known & (idle | goes_on)
        if here.any():
            resumes = tuple(filter(None, [point.following()]))
            layout.add(
                Place(sync_state(sync), point, kernel.frames(point), sync=sync, exact=False, resumes=resumes), here
            )
            layout.operands[here] = operand[here]
            parking.short_of_sync |= bool((here & ~idle).any())
            lanes = lanes & ~here
    if lanes.any():
        parking.short_of_sync = True
        layout.add(Place("parked", meeting, kernel.frames(meeting), exact=False, resumes=(meeting, *sides)), lanes)


def _halts(point: Point) -> bool:
    instruction = point.instruction
    return bool(sync_of(instruction)) or instruction.op == "exit" or (instruction.op == "ret" and not point.caller)


def _writes(point: Point) -> list[Access]:
    return written_by(point.code, point.instruction)


def _busy(stall: Stall, reached: Reached) -> Mask:
    """The threads that may write, call or loop on the way."""
    busy, paces = stall.rows([]), stall.kernel.plan.pacing.paces
    for point, threads in reached.items():
        loop = point.code.graph.loop_of.get(point.block)
        polls = loop in paces and any(poll.access.instruction is point.instruction for poll in paces[loop].facts.polls)
        if _writes(point) or point.instruction.op == "call" or polls:
            busy |= threads
    return busy


def _operand(stall: Stall, point: Point, sync: Sync) -> tuple[np.ndarray, Mask]:
    operand, count = (stall.evaluator.value(each, point) for each in (sync.operand, sync.count or Imm(0)))
    bits = (operand.bits | count.bits << np.uint64(8)).astype(np.uint32)
    return stall.spread(bits), operand.known & count.known


def _other_sides(holder: Place) -> Iterator[Point]:
    """In lockstep, the side of a branch that the holder did not take may not have run yet."""
    assert holder.point
    for point in holder.point.outwards():
        graph = point.code.graph
        inside = holder.loop.loop.blocks if holder.loop and point is holder.point else {point.block}
        for branch in sorted(reachable(inside, graph.controllers.__getitem__) - inside):
            meeting = rejoin_points(graph)[branch]
            for side in graph.successors(branch):
                before_meeting = graph.reachable_from([side], stop=meeting.__eq__)
                if side != meeting and inside.isdisjoint(before_meeting):
                    yield from filter(None, [point.start_of(side)])
