"""One reading of all that a launch's live threads have published."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cudadbg._analysis.evaluate import Mask
from cudadbg._probe import table
from cudadbg._state.residents import ReadTable, Records, Residents


@dataclass(eq=False)
class Snapshot:
    time: float
    residents: Residents
    passes: NDArray[np.uint64]
    operands: NDArray[np.uint32]
    calls: NDArray[np.uint64] | None = None
    evidence: Records | None = None  # only during an inquiry
    runnable: Mask | None = None  # only on the CPU device


def read_snapshot(read: ReadTable, residents: Residents, time: float, *, calls: bool) -> Snapshot:
    progress = residents.lanes(read, table.PROGRESS_AT, table.PROGRESS)
    snapshot = Snapshot(time, residents, residents.passes(progress), np.ascontiguousarray(progress["operand"]))
    if calls:
        snapshot.calls = residents.lanes(read, table.CALLS_AT, np.dtype("u8"))
    return snapshot


def by_warp(lanes: NDArray[np.generic]) -> Records:
    """With a third axis, for the lanes of each warp."""
    return lanes.reshape(lanes.shape[0], -1, 32)


def beside(threads: Mask) -> Mask:
    """Every lane of the warps that have one of these threads."""
    return np.repeat(by_warp(threads).any(axis=2), 32, axis=1)


def lane_bits(threads: Mask) -> NDArray[np.uint32]:
    """For each thread, its warp's members among these, as a lane mask."""
    return np.repeat(np.packbits(threads, axis=1, bitorder="little").view("<u4"), 32, axis=1)
