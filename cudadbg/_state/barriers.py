"""Who is at each barrier and warp sync, and whether any of them has all the threads that it needs."""

from __future__ import annotations

import numpy as np

from cudadbg._analysis.evaluate import Mask
from cudadbg._state.snapshot import by_warp, lane_bits
from cudadbg._state.stall import Stall


def at_sync(stall: Stall, kind: str) -> Mask:
    return stall.layout.where(lambda place: place.sync and place.sync.kind == kind)


def any_is_complete(stall: Stall) -> bool:
    """If so, its threads are about to go on."""
    return _warp_sync_is_complete(stall) or _barrier_is_complete(stall) or _cluster_is_complete(stall)


def split_warps(stall: Stall) -> Mask:
    """For each warp, whether all its lanes are at barriers, but not at the same one in the code."""
    waiting, live = by_warp(at_sync(stall, "barrier")), by_warp(stall.residents.live)
    instructions = [place.point.instruction if place.point else None for place in stall.layout.places]
    index = by_warp(np.array([*map(instructions.index, instructions), -1], np.int16)[stall.layout.index])
    several = np.where(live, index, len(instructions)).min(axis=2) < index.max(axis=2)
    return np.asarray((waiting == live).all(axis=2) & several)


def _warp_sync_is_complete(stall: Stall) -> bool:
    layout, expected = stall.layout, None
    for place in layout.occupied():
        if place.state == "at-warp-sync":
            expected = lane_bits(stall.residents.live) if expected is None else expected
            here = layout.alike(place)
            if (here & (layout.operands & expected & ~lane_bits(here) == 0)).any():
                return True
    return False


def _barrier_is_complete(stall: Stall) -> bool:
    waiting = at_sync(stall, "barrier")
    if not waiting.any():
        return False
    numbers, expected = stall.layout.operands & 0xFF, by_warp(stall.residents.live | stall.waiting_to_start)
    split = split_warps(stall)
    for number in np.flatnonzero(np.bincount(numbers[waiting])):
        here = waiting & (numbers == number)
        counts = np.where(here, stall.layout.operands >> 8, 0).max(axis=1)
        whole = (by_warp(here) == expected).all(axis=2) & ~split
        arrived = 32 * (whole & expected.any(axis=2)).sum(axis=1)
        if (here.any(axis=1) & np.where(counts > 0, arrived >= counts, whole.all(axis=1))).any():
            return True
    return False


def _cluster_is_complete(stall: Stall) -> bool:
    waiting = at_sync(stall, "cluster")
    short = stall.clusters[(stall.residents.live & ~waiting).any(axis=1)]
    return bool(waiting.any()) and not np.isin(stall.clusters[waiting.any(axis=1)], short).all()
