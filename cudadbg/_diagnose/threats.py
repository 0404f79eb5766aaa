"""Whether threads that repeat themselves could yet release one another, by what they write as they go round."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cudadbg._analysis.evaluate import Mask
from cudadbg._analysis.loops import is_fixed_address
from cudadbg._analysis.memory import SHARED_OFFSET, SHARED_TAG, Access
from cudadbg._diagnose.arguments import Region, overlap
from cudadbg._diagnose.places import Place
from cudadbg._diagnose.scene import Scene
from cudadbg._probe.publishing import write_bits

_WIDEST = 32  # bytes in one access


@dataclass(eq=False)
class Use:
    """An access, as the threads in one stuck loop make it."""

    scene: Scene
    place: Place
    access: Access
    threads: Mask
    harmless_alone: bool = False  # it keeps writing what is there already
    is_poll: bool = False

    @cached_property
    def addresses(self) -> NDArray[np.uint64] | None:
        """Sorted; None if they are not all known."""
        scene, facts, point = self.scene, self.place.loop, self.place.point
        assert facts and point
        if self.access.code is not point.code or not self.access.size:
            return None
        bits, known = scene.strict_evaluator.address(self.access, point.at(self.access.instruction))
        if scene.spread(known)[self.threads].all():
            return np.unique(scene.spread(bits)[self.threads])
        is_only_poll = [poll.access.instruction for poll in facts.polls] == [self.access.instruction]
        if is_only_poll and is_fixed_address(facts, self.access):
            return np.unique(plain_addresses(scene.polls["address"][self.threads]))
        return None

    @cached_property
    def regions(self) -> set[Region]:
        return self.scene.arguments.regions(self.access)


def plain_addresses(addresses: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Without the bits of a shared address that name the block."""
    return np.where(addresses & np.uint64(SHARED_TAG), addresses & np.uint64(SHARED_TAG | SHARED_OFFSET), addresses)


def inputs(scene: Scene) -> list[Use]:
    """The reads that decide whether its stuck loops end, or what they write."""
    uses = []
    for place, threads in _stuck_loops(scene):
        assert place.loop
        reads = [*place.loop.inputs, *(read for write in place.loop.writes for read in write.depends_on)]
        uses += [Use(scene, place, each, threads) for each in {read.instruction: read for read in reads}.values()]
    return uses


def is_threatened(scenes: Sequence[Scene]) -> bool:
    writes = [use for scene in scenes for use in _writes(scene)]
    for read in (use for scene in scenes for use in inputs(scene)) if writes else ():
        near = [write for write in writes if _may_alias(read, write)]
        # Two that each settle can still take turns, as when a lock is taken and given back.
        take_turns = len({write.access.instruction for write in near}) > 1 and not all(each.is_poll for each in near)
        if take_turns or not all(write.harmless_alone for write in near):
            return True
    return False


def may_touch(read: Use, access: Access, regions: set[Region]) -> bool:
    spaces = {read.access.space, access.space}
    return (None in spaces or len(spaces) == 1) and overlap(read.regions, regions)


def _stuck_loops(scene: Scene) -> Iterator[tuple[Place, Mask]]:
    return ((place, scene.layout.members(place)) for place in scene.layout.among(scene.spinning))


def _writes(scene: Scene) -> Iterator[Use]:
    for place, threads in _stuck_loops(scene):
        assert place.loop
        bits = write_bits(place.loop)
        for write in place.loop.writes:
            running = (
                threads & (scene.evidence["wrote"] & bits[write] != 0) if write.steady and write in bits else threads
            )
            if running.any():
                is_poll = any(each.instruction is write.access.instruction for each in place.loop.inputs)
                harmless = write.settles and write.steady and not write.depends_on
                yield Use(scene, place, write.access, running, harmless, is_poll)


def _may_alias(read: Use, write: Use) -> bool:
    if read.scene is not write.scene and read.scene.arguments.is_private(read.access):
        return False
    # An index can lead from one buffer into another, so a poll's exact address counts for more than its buffer.
    is_near = may_touch(read, write.access, write.regions)
    if not is_near and not (read.access.is_strong and read.addresses is not None and write.addresses is not None):
        return False
    if read.addresses is None or write.addresses is None:
        known, other = (read, write) if write.addresses is None else (write, read)
        if known.addresses is None or None in other.regions or len(known.addresses) > 4096:
            return True
        return overlap({known.scene.arguments.region_at(each) for each in known.addresses.tolist()}, other.regions)
    low = np.searchsorted(write.addresses, read.addresses - np.uint64((write.access.size or _WIDEST) - 1))
    high = np.searchsorted(write.addresses, read.addresses + np.uint64(read.access.size or _WIDEST))
    return bool((low < high).any())
