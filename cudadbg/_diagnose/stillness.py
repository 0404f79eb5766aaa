"""How long a launch on a GPU must stand still before its silent threads count as blocked.

A GPU does not tell whether a silent thread is blocked or only between probes. Code without probes is short, so time
tells. The CPU device does tell, and needs none of this.
"""

from __future__ import annotations

from typing import NamedTuple

from cudadbg._analysis.syncs import sync_of
from cudadbg._diagnose.gatherings import split_warps
from cudadbg._diagnose.parked import Parking
from cudadbg._diagnose.scene import Scene
from cudadbg._diagnose.threats import inputs, may_touch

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
    if any(map(sync_of, bodies)) and (scene.residents.live & ~scene.spinning).any():
        seconds = max(seconds, _BUSY_LANES_S)  # the silent threads may be going round with them, in a short loop
    return Stillness(seconds, passes)
