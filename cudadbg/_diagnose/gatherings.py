"""Who is at each barrier and warp sync, and whether any of them has all the threads that it needs."""

from __future__ import annotations

import numpy as np

from cudadbg._analysis.evaluate import Mask
from cudadbg._diagnose.look import by_warp, lane_bits
from cudadbg._diagnose.scene import Scene


def at_sync(scene: Scene, kind: str) -> Mask:
    return scene.layout.where(lambda place: place.sync and place.sync.kind == kind)


def any_is_complete(scene: Scene) -> bool:
    """If so, its threads are about to go on."""
    return _warp_sync_is_complete(scene) or _barrier_is_complete(scene) or _cluster_is_complete(scene)


def split_warps(scene: Scene) -> Mask:
    """For each warp, whether all its lanes are at barriers, but not at the same one in the code."""
    waiting, live = by_warp(at_sync(scene, "barrier")), by_warp(scene.residents.live)
    instructions = [place.point.instruction if place.point else None for place in scene.layout.places]
    index = by_warp(np.array([*map(instructions.index, instructions), -1], np.int16)[scene.layout.index])
    several = np.where(live, index, len(instructions)).min(axis=2) < index.max(axis=2)
    return np.asarray((waiting == live).all(axis=2) & several)


def _warp_sync_is_complete(scene: Scene) -> bool:
    layout, expected = scene.layout, None
    for place in layout.occupied():
        if place.state == "at-warp-sync":
            expected = lane_bits(scene.residents.live) if expected is None else expected
            here = layout.alike(place)
            if (here & (layout.operands & expected & ~lane_bits(here) == 0)).any():
                return True
    return False


def _barrier_is_complete(scene: Scene) -> bool:
    waiting = at_sync(scene, "barrier")
    if not waiting.any():
        return False
    numbers, expected = scene.layout.operands & 0xFF, by_warp(scene.residents.live | scene.waiting_to_start)
    split = split_warps(scene)
    for number in np.flatnonzero(np.bincount(numbers[waiting])):
        here = waiting & (numbers == number)
        counts = np.where(here, scene.layout.operands >> 8, 0).max(axis=1)
        whole = (by_warp(here) == expected).all(axis=2) & ~split
        arrived = 32 * (whole & expected.any(axis=2)).sum(axis=1)
        if (here.any(axis=1) & np.where(counts > 0, arrived >= counts, whole.all(axis=1))).any():
            return True
    return False


def _cluster_is_complete(scene: Scene) -> bool:
    waiting = at_sync(scene, "cluster")
    short = scene.clusters[(scene.residents.live & ~waiting).any(axis=1)]
    return bool(waiting.any()) and not np.isin(scene.clusters[waiting.any(axis=1)], short).all()
