"""Reads the progress table into a row for each resident block and a column for each of its threads."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudadbg._analysis.evaluate import Dim3, Mask
from cudadbg._card import Card
from cudadbg._probe import table

ReadTable = Callable[[int, int], NDArray[np.uint8] | None]
Records = NDArray[Any]


class Unreadable(Exception):
    """The table cannot be read just now."""


class OutOfSlots(Unreadable):
    """Some warp has no slot of its own. It could release any of the others, so the table shows nothing for sure."""


def read_array(read: ReadTable, at: int, dtype: np.dtype[Any], first: int, count: int) -> Records:
    data = read(at + first * dtype.itemsize, count * dtype.itemsize)
    if data is None:
        raise Unreadable
    return np.frombuffer(data, dtype)


@dataclass(eq=False)
class Residents:
    """The blocks of one launch that have a live thread. Rows are padded to whole warps."""

    launch: int
    kernel: int
    grid: Dim3
    block: Dim3
    blocks: NDArray[np.int64]
    slots: NDArray[np.int32]  # of each warp; -1 for one with no live lane
    sites: NDArray[np.uint16]
    started: int  # blocks, judged by the highest that any slot has held
    is_newest: bool  # False if a later launch may have taken the slots of blocks that have exited
    table_slots: int

    @property
    def identity(self) -> tuple[int, int, Dim3, Dim3]:
        return self.launch, self.kernel, self.grid, self.block

    @property
    def block_size(self) -> int:
        return math.prod(self.block)

    @property
    def grid_size(self) -> int:
        return math.prod(self.grid)

    @cached_property
    def live(self) -> Mask:
        return np.not_equal(self.sites, table.EXITED)

    def has_same_threads(self, other: Residents) -> bool:
        alike = self.identity == other.identity and np.array_equal(self.blocks, other.blocks)
        return alike and np.array_equal(self.slots, other.slots) and np.array_equal(self.live, other.live)

    def lanes(self, read: ReadTable, array: table.Extent, dtype: np.dtype[Any]) -> Records:
        """Each thread's entry of one of the table's arrays. That of a thread which is not live means nothing."""
        at = array.given(self.table_slots)
        first, last = int(self.slots[self.slots >= 0].min()), int(self.slots.max())
        raw = read_array(
            read, at + 32 * first * dtype.itemsize, np.dtype("u1"), 0, 32 * (last - first + 1) * dtype.itemsize
        )
        warps = raw.reshape(last - first + 1, -1).take(np.maximum(self.slots - first, 0), axis=0)
        return warps.reshape(len(self.blocks), -1).view(dtype)

    def passes(self, progress: Records) -> NDArray[np.uint64]:
        """Zero where the record is still that of the slot's last user."""
        rest, x = np.divmod(self.blocks, self.grid[0])
        z, y = np.divmod(rest, self.grid[1])
        owner = ((self.launch * table.MIX % 2**32 + (y | z << 16)) * table.MIX + x).astype(np.uint32)
        return np.where(progress["owner"] == owner[:, None], progress["passes"], np.uint64(0))


def read_residents(read: ReadTable, card: Card) -> list[Residents]:
    """Each launch that has a live thread, oldest first."""
    slots = table.slots_on(card)
    data = read_array(read, table.WARPS_AT, np.dtype("u1"), 0, table.LAUNCHES_AT.given(slots) - table.WARPS_AT)
    split = table.SITES_AT.given(slots) - table.WARPS_AT
    warps, sites = data[:split].view(table.WARP), data[split:].view(table.SITE).reshape(-1, 32)
    used = warps["kernel"] != 0
    if used[-1] or sites[-1].any():
        raise OutOfSlots
    unclaimed = used & sites.view(np.uint64).any(axis=1)
    newest = warps["launch"][used].max(initial=0)
    found = []
    while unclaimed.any():
        sample = warps[unclaimed.argmax()]
        same = np.logical_and.reduce(
            [warps[name] == sample[name] for name in ("launch", "kernel", "grid_x", "grid_yz", "shape")]
        )
        if residents := _launch(warps, sites, np.flatnonzero(same), unclaimed[same], sample["launch"] == newest):
            found.append(residents)
        unclaimed &= ~same
    return sorted(found, key=lambda each: each.launch)


def unpack_shape(packed: Any) -> Any:
    return packed & 2047, packed >> 11 & 2047, packed >> 22


def _launch(warps: Records, sites: Records, slots: NDArray[np.intp], busy: Mask, is_newest: bool) -> Residents | None:
    own = warps[slots]
    launch, _, _, _, kernel, grid_x, grid_yz, shape = own[0].tolist()
    grid, block = (grid_x, grid_yz & 0xFFFF, grid_yz >> 16), unpack_shape(shape)
    size = math.prod(block)
    yz = own["block_yz"].astype(np.int64)
    blocks = ((yz >> 16) * grid[1] + (yz & 0xFFFF)) * grid[0] + own["block_x"]
    x, y, z = unpack_shape(own["thread"])
    thread = (z * block[1] + y) * block[0] + x
    # A record that was copied while its slot changed hands can be half of one warp's and half of another's.
    whole = (blocks < math.prod(grid)) & (thread < size) & (size <= 1024)
    busy = busy & whole
    if not busy.any():
        return None
    numbers, rows = np.unique(blocks[busy], return_inverse=True)
    placed = np.full((len(numbers), -(-size // 32)), -1, np.int32)
    placed[rows, thread[busy] // 32] = slots[busy]
    lanes = sites[placed] * (placed >= 0)[:, :, None]
    lanes = lanes.reshape(len(numbers), -1)
    lanes[:, size:] = table.EXITED
    if not lanes.any():
        return None
    started = int(blocks[whole].max()) + 1
    return Residents(launch, kernel, grid, block, numbers, placed, lanes, started, bool(is_newest), len(warps))
