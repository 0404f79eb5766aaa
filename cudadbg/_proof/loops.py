"""The loops in which threads repeat themselves, and what those read and write as they go round."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cudadbg._analysis.evaluate import UNKNOWN, Mask, Value
from cudadbg._analysis.loops import LoopFacts, Write, is_fixed_address
from cudadbg._analysis.memory import SHARED_OFFSET, SHARED_TAG, Access
from cudadbg._analysis.points import Point
from cudadbg._probe.publishing import write_bits
from cudadbg._state.arguments import Region, overlap
from cudadbg._state.stall import Stall

_WIDEST = 32  # bytes in one access
_MOST_NAMED = 4096  # addresses whose buffers are looked up one by one


@dataclass(eq=False)
class StuckLoop:
    stall: Stall
    facts: LoopFacts
    point: Point
    threads: Mask

    @cached_property
    def inputs(self) -> list[Use]:
        """The reads that decide whether it ends, or what it writes."""
        reads = [*self.facts.inputs, *(read for write in self.facts.writes for read in write.depends_on)]
        return [Use(self, each, self.threads) for each in {read.instruction: read for read in reads}.values()]

    @cached_property
    def writes(self) -> list[Use]:
        """Those that run as long as its inputs give what they have given."""
        found, bits = [], write_bits(self.facts)
        for write in self.facts.writes:
            is_tracked = write.steady and write in bits
            running = self.threads & (self.stall.evidence["wrote"] & bits[write] != 0) if is_tracked else self.threads
            if running.any():
                found.append(Use(self, write.access, running, write))
        return found

    @cached_property
    def seen_writes(self) -> list[Use]:
        """Of those that only some passes make, the ones that a thread may be on its way to."""
        return [each for each in self.writes if each.write and each.write.optional]

    @cached_property
    def possible_writes(self) -> list[Use]:
        return [Use(self, write.access, self.threads, write) for write in self.facts.writes]

    def is_only_poll(self, access: Access) -> bool:
        """If so, each thread's record of its last read is about this one."""
        return [poll.access.instruction for poll in self.facts.polls] == [access.instruction]

    def address(self, access: Access) -> Value:
        if access.code is not self.point.code or not access.size:
            return UNKNOWN
        found = self.stall.strict_evaluator.address(access, self.point.at(access.instruction))
        if not found.known.all() and self.is_only_poll(access) and is_fixed_address(self.facts, access):
            return Value(plain_addresses(self.stall.polls["address"]), self.threads)
        return found


@dataclass(eq=False)
class Use:
    """An access, as some threads of one stuck loop make it."""

    loop: StuckLoop
    access: Access
    threads: Mask
    write: Write | None = None

    @property
    def stall(self) -> Stall:
        return self.loop.stall

    def of_each(self, value: Value) -> NDArray[np.uint64] | None:
        """For each of its threads; None unless it is known for all."""
        bits, known = map(self.stall.spread, value)
        return bits[self.threads] if known[self.threads].all() else None

    @cached_property
    def words(self) -> NDArray[np.uint64] | None:
        """Each thread's address, as `word_keys` gives it."""
        bits, known = self.loop.address(self.access)
        return self.of_each(Value(word_keys(self.stall, bits), known))

    @cached_property
    def addresses(self) -> NDArray[np.uint64] | None:
        """Sorted, with the same shared address in all blocks as one."""
        return None if self.words is None else np.unique(plain_addresses(self.words))

    @cached_property
    def regions(self) -> set[Region]:
        return self.stall.arguments.regions(self.access)


def stuck_loops(stalls: Sequence[Stall]) -> Iterator[StuckLoop]:
    for stall in stalls:
        for place in stall.layout.among(stall.spinning):
            assert place.loop and place.point
            yield StuckLoop(stall, place.loop, place.point, stall.layout.members(place))


def inputs(stall: Stall) -> list[Use]:
    return [read for loop in stuck_loops([stall]) for read in loop.inputs]


def plain_addresses(addresses: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Without the bits of a shared address that name the block."""
    return np.where(addresses & np.uint64(SHARED_TAG), addresses & np.uint64(SHARED_TAG | SHARED_OFFSET), addresses)


def word_keys(stall: Stall, addresses: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Addresses that tell one block's shared memory from another's, by the slot of one of its warps."""
    owners = stall.residents.slots.max(axis=1, keepdims=True).astype(np.uint64) << np.uint64(SHARED_OFFSET.bit_length())
    return np.where(addresses & np.uint64(SHARED_TAG), plain_addresses(addresses) | owners, addresses)


def crosses_blocks(use: Use) -> bool:
    """Whether it may be in the shared memory of another block of its cluster, which its key does not tell."""
    arguments = use.stall.arguments
    return bool(arguments.launch.cluster) and use.access.space in (None, "shared")


def may_touch(read: Use, access: Access, regions: set[Region]) -> bool:
    spaces = {read.access.space, access.space}
    return (None in spaces or len(spaces) == 1) and overlap(read.regions, regions)


def may_alias(read: Use, write: Use) -> bool:
    if read.stall is not write.stall and read.stall.arguments.is_private(read.access):
        return False
    # An index can lead from one buffer into another, so a poll's exact address counts for more than its buffer.
    is_near = may_touch(read, write.access, write.regions)
    if not is_near and not (read.access.is_strong and read.addresses is not None and write.addresses is not None):
        return False
    if read.addresses is None or write.addresses is None:
        known, other = (read, write) if write.addresses is None else (write, read)
        if known.addresses is None or None in other.regions or len(known.addresses) > _MOST_NAMED:
            return True
        return overlap({known.stall.arguments.region_at(each) for each in known.addresses.tolist()}, other.regions)
    low = np.searchsorted(write.addresses, read.addresses - np.uint64((write.access.size or _WIDEST) - 1))
    high = np.searchsorted(write.addresses, read.addresses + np.uint64(read.access.size or _WIDEST))
    return bool((low < high).any())
