"""Layout of the progress table: one record per hardware lane, so its size does not depend on the grid.

A device allocates `size_on(card)` zeroed bytes of global memory and stores their address in each module's `.const`
variable whose name is SYMBOL, before the module's first launch. Modules with no probes lack that variable.
A warp's slot is `%smid * %nwarpid + %warpid`, and a lane's is `32 * slot + %laneid`.
The last slot is spare. A warp that is past the end writes there, which tells the watchdog that it cannot see them all.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from cudadbg._card import Card

# 151 SMs and the spare. A part of a card, under MPS, counts only its own SMs but may number them as the whole does.
FEWEST_SLOTS = 9728
_WARPS_PER_SM = 64


@dataclass(frozen=True)
class Extent:
    """A count or an offset that grows with the number of warp slots. In a probe's text, `resolve` fills it in."""

    fixed: int
    per_slot: int

    def given(self, slots: int) -> int:
        return self.fixed + self.per_slot * slots

    def __add__(self, other: Extent | int) -> Extent:
        if isinstance(other, int):
            return Extent(self.fixed + other, self.per_slot)
        return Extent(self.fixed + other.fixed, self.per_slot + other.per_slot)

    def __sub__(self, other: int) -> Extent:
        return self + -other

    def __mul__(self, factor: int) -> Extent:
        return Extent(self.fixed * factor, self.per_slot * factor)

    __radd__, __rmul__ = __add__, __mul__

    def __str__(self) -> str:
        return f"%cdbg_extent({self.fixed},{self.per_slot})"


def resolve(ptx: str, slots: int) -> str:
    return re.sub(r"%cdbg_extent\((-?\d+),(\d+)\)", lambda found: str(int(found[1]) + int(found[2]) * slots), ptx)


def slots_on(card: Card) -> int:
    """SM ids may have gaps, where a chip's units are switched off, and only a kernel can read `%nsmid`."""
    ids = card.sms + -(-card.sms // 8)
    return max(FEWEST_SLOTS, (ids + 1) * max(_WARPS_PER_SM, card.threads_per_sm // 32))


def size_on(card: Card) -> int:
    return SIZE.given(slots_on(card))


SYMBOL = "__cudadbg_table"
WARP_SLOTS = Extent(0, 1)
LANE_SLOTS = 32 * WARP_SLOTS
LOCK_BITS = 14
LOCK_SLOTS = 1 << LOCK_BITS
LAUNCH_SLOTS = 256
PARAMETER_BYTES = 432
SHARED_VARIABLES = 16
CALL_DEPTH = 4

# Site numbers that are the same in every module.
EXITED = 0
ENTERED = 1
FIRST_SITE = 2
MAX_SITE = 0xFFFF

MIX = 0x9E3779B1  # the multiplier of every hash

MOVED = 0xFFFF0000  # the anchor of a thread that finds another warp's name in its slot

# The watchdog writes this.
CONTROL = np.dtype([("epoch", "u4"), ("patience", "u4"), ("autopsy", "u4"), ("unused", "u4")])
WARP = np.dtype(
    [
        ("launch", "u4"),  # the low word of %gridid
        ("block_x", "u4"),
        ("block_yz", "u4"),  # y | z << 16
        ("thread", "u4"),  # of lane 0: x | y << 11 | z << 22
        ("kernel", "u4"),  # KernelInfo.key; 0 in a slot that was never used
        ("grid_x", "u4"),
        ("grid_yz", "u4"),
        ("shape", "u4"),  # of the block, packed like `thread`
    ]
)
SITE = np.dtype("u2")
# `owner` is (launch * MIX + block_yz) * MIX + block_x. `operand` is a warp mask, or a barrier's number | count << 8.
PROGRESS = np.dtype([("passes", "u8"), ("owner", "u4"), ("operand", "u4")])
CALLS = np.dtype(("u2", CALL_DEPTH))
# Brent's cycle search over the state of the outermost loop that the thread has passed through in this epoch.
EVIDENCE = np.dtype(
    [
        ("epoch", "u4"),
        ("anchor", "u4"),  # that loop's rank << 16 | site
        ("resets", "u4"),  # how often the search began again in this epoch
        ("repeats", "u4"),  # of `state`, at a regular interval, since the last reset
        ("state", "u4"),
        ("since", "u4"),  # passes since `state` was last seen
        ("window", "u4"),  # the passes to wait for it: the period, once it repeats
        ("wrote", "u4"),  # a bit for each optional write that has run
    ]
)
POLL = np.dtype([("address", "u8"), ("value", "u8"), ("awaited", "u8"), ("which", "u4"), ("epoch", "u4")])
LOCK = np.dtype([("key", "u4"), ("site_thread", "u4"), ("block", "u4"), ("launch", "u4")])
LAUNCH = np.dtype(
    [
        ("launch", "u4"),
        ("kernel", "u4"),
        ("dynamic_shared", "u4"),
        ("cluster", "u4"),  # packed like a block's shape; 0 before sm_90
        ("shared_offsets", "u4", SHARED_VARIABLES),
        ("parameters", "u1", PARAMETER_BYTES),
    ]
)

CONTROL_AT = 0
WARPS_AT = 256
SITES_AT = WARPS_AT + WARP_SLOTS * WARP.itemsize
LAUNCHES_AT = SITES_AT + LANE_SLOTS * SITE.itemsize
PROGRESS_AT = LAUNCHES_AT + LAUNCH_SLOTS * LAUNCH.itemsize
CALLS_AT = PROGRESS_AT + LANE_SLOTS * PROGRESS.itemsize
LOCKS_AT = CALLS_AT + LANE_SLOTS * CALLS.itemsize
EVIDENCE_AT = LOCKS_AT + LOCK_SLOTS * LOCK.itemsize
POLLS_AT = EVIDENCE_AT + LANE_SLOTS * EVIDENCE.itemsize
SIZE = POLLS_AT + LANE_SLOTS * POLL.itemsize
