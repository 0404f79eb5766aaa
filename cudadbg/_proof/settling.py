"""How long a launch must stand still before its silent threads count as blocked.

A GPU does not tell whether a silent thread is blocked or only between probes. Code without probes is short, so time
tells. The CPU device does tell, and needs only `cycles_needed`.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cudadbg._analysis.bounds import most_passes
from cudadbg._analysis.syncs import only_arrives, sync_of
from cudadbg._proof.loops import inputs, may_touch
from cudadbg._state.barriers import split_warps
from cudadbg._state.parked import Parking
from cudadbg._state.places import Place
from cudadbg._state.snapshot import beside
from cudadbg._state.stall import Stall

_IN_FLIGHT_S = 0.03  # for asynchronous copies, and for stores to arrive
_NO_SIGN_OF_LIFE_S = 0.2  # longer than another process's turn on the GPU
_HARMLESS_LANES_S = 0.06
_BUSY_LANES_S = 0.4
_MAY_BE_DYING_S = 0.55  # a fault freezes the table for up to 0.3 s before the driver tells of it
_SLEEP_S = 0.008


class Settling(NamedTuple):
    seconds: float
    passes: int  # that each spinning thread must make meanwhile, which stretches the time under contention


def needed(stall: Stall, parking: Parking) -> Settling:
    loops = [place.loop for place in stall.layout.among(stall.spinning) if place.loop]
    bodies = [each for facts in loops for each in facts.code.body(facts.loop)]
    seconds, passes = _IN_FLIGHT_S if loops else _NO_SIGN_OF_LIFE_S, 0
    if parking.inferred:
        reads, regions = inputs(stall), stall.arguments.regions
        could_release = any(may_touch(read, write, regions(write)) for write in parking.writes for read in reads)
        busy = could_release or parking.short_of_sync
        seconds = max(seconds, _BUSY_LANES_S if busy else _HARMLESS_LANES_S) + _SLEEP_S * parking.sleeps
        sleeps = any(each.op == "nanosleep" or "try_wait" in each.mods for each in bodies)
        passes = (1024 if could_release else 64) // (16 if sleeps else 1)
    if (parking.beside_sync and not loops) or split_warps(stall).any():
        seconds = max(seconds, _MAY_BE_DYING_S)
    return Settling(seconds, passes)


def cycles_needed(stall: Stall) -> int:
    """Of each spinning thread, on either device.

    Threads that pass syncs together repeat as a whole only after a common multiple of their periods, and silent
    threads may be going round with them.
    """
    layout, program, most, periods = stall.layout, stall.kernel.plan.program, 0, set()
    for place in layout.among(stall.spinning):
        assert place.loop
        body = place.loop.code.body(place.loop.loop)
        callees = [callee for each in body if each.op == "call" and (callee := program.callee(each))]
        body += [each for callee in callees for code in program.reached_from(callee.name) for each in code.live]
        kinds = {sync.kind if (sync := sync_of(each)) else only_arrives(each) and "barrier" for each in body}
        threads = layout.members(place)
        if any(kinds):
            periods.update(np.unique(stall.evidence["window"][threads]).tolist())
        near = beside(threads) if "warp-sync" in kinds else stall.rows([])
        if not kinds.isdisjoint({"barrier", "cluster"}):
            near = stall.rows(np.isin(stall.clusters, stall.clusters[threads.any(axis=1)]))
        for silent in layout.among(near & stall.residents.live & ~stall.spinning):
            most = max(most, 2 * _silent_passes(stall, silent))
    return max(most, 2 * math.lcm(*periods) // min(periods, default=1))


def _silent_passes(stall: Stall, place: Place) -> int:
    """How often a thread could come back to this place before a checkpoint showed it."""
    passes, paces = 1, stall.kernel.plan.pacing.paces
    for point in place.point.outwards() if place.point else ():
        loop = point.code.graph.loop_of.get(point.block)
        while loop:
            if loop in paces:
                return passes * paces[loop].interval
            passes, loop = passes * (most_passes(point.code, loop) or 1), loop.parent
    return passes
