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
from cudadbg._diagnose.gatherings import split_warps
from cudadbg._diagnose.look import beside
from cudadbg._diagnose.parked import Parking
from cudadbg._diagnose.places import Place
from cudadbg._diagnose.scene import Scene
from cudadbg._diagnose.stuck import inputs, may_touch

_IN_FLIGHT_S = 0.03  # for asynchronous copies, and for stores to arrive
_NO_SIGN_OF_LIFE_S = 0.2  # longer than another process's turn on the GPU
_HARMLESS_LANES_S = 0.06
_BUSY_LANES_S = 0.4
_MAY_BE_DYING_S = 0.55  # a fault freezes the table for up to 0.3 s before the driver tells of it
_SLEEP_S = 0.008


class Stillness(NamedTuple):
    seconds: float
    passes: int  # that each spinning thread must make meanwhile, which stretches the time under contention


def needed(scene: Scene, parking: Parking) -> Stillness:
    loops = [place.loop for place in scene.layout.among(scene.spinning) if place.loop]
    bodies = [each for facts in loops for each in facts.code.body(facts.loop)]
    seconds, passes = _IN_FLIGHT_S if loops else _NO_SIGN_OF_LIFE_S, 0
    if parking.inferred:
        reads, regions = inputs(scene), scene.arguments.regions
        could_release = any(may_touch(read, write, regions(write)) for write in parking.writes for read in reads)
        busy = could_release or parking.short_of_sync
        seconds = max(seconds, _BUSY_LANES_S if busy else _HARMLESS_LANES_S) + _SLEEP_S * parking.sleeps
        sleeps = any(each.op == "nanosleep" or "try_wait" in each.mods for each in bodies)
        passes = (1024 if could_release else 64) // (16 if sleeps else 1)
    if (parking.beside_sync and not loops) or split_warps(scene).any():
        seconds = max(seconds, _MAY_BE_DYING_S)
    return Stillness(seconds, passes)


def cycles_needed(scene: Scene) -> int:
    """Of each spinning thread, on either device.

    Threads that pass syncs together repeat as a whole only after a common multiple of their periods, and silent
    threads may be going round with them.
    """
    layout, program, most, periods = scene.layout, scene.kernel.plan.program, 0, set()
    for place in layout.among(scene.spinning):
        assert place.loop
        body = place.loop.code.body(place.loop.loop)
        callees = [callee for each in body if each.op == "call" and (callee := program.callee(each))]
        body += [each for callee in callees for code in program.reached_from(callee.name) for each in code.live]
        kinds = {sync.kind if (sync := sync_of(each)) else only_arrives(each) and "barrier" for each in body}
        threads = layout.members(place)
        if any(kinds):
            periods.update(np.unique(scene.evidence["window"][threads]).tolist())
        near = beside(threads) if "warp-sync" in kinds else scene.rows([])
        if not kinds.isdisjoint({"barrier", "cluster"}):
            near = scene.rows(np.isin(scene.clusters, scene.clusters[threads.any(axis=1)]))
        for silent in layout.among(near & scene.residents.live & ~scene.spinning):
            most = max(most, 2 * _silent_passes(scene, silent))
    return max(most, 2 * math.lcm(*periods) // min(periods, default=1))


def _silent_passes(scene: Scene, place: Place) -> int:
    """How often a thread could come back to this place before a checkpoint showed it."""
    passes, paces = 1, scene.kernel.plan.pacing.paces
    for point in place.point.outwards() if place.point else ():
        loop = point.code.graph.loop_of.get(point.block)
        while loop:
            if loop in paces:
                return passes * paces[loop].interval
            passes, loop = passes * (most_passes(point.code, loop) or 1), loop.parent
    return passes
