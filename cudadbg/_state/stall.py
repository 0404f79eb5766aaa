"""A launch that stands still, with all that is known about it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cudadbg._analysis.evaluate import UNKNOWN, Evaluator, Mask, Value
from cudadbg._analysis.paths import Paths
from cudadbg._options import Schedule
from cudadbg._state.arguments import Arguments
from cudadbg._state.places import Layout, Place
from cudadbg._state.residency import blocks_started
from cudadbg._state.residents import Records, Residents
from cudadbg._state.snapshot import Snapshot
from cudadbg._symbols.kernels import Kernel
from cudadbg._target.worker import Card


@dataclass(eq=False)
class Stall:
    arguments: Arguments
    card: Card
    schedule: Schedule
    snapshot: Snapshot
    layout: Layout
    spinning: Mask
    polls: Records  # each spinning thread's last read

    @property
    def kernel(self) -> Kernel:
        return self.arguments.kernel

    @property
    def residents(self) -> Residents:
        return self.snapshot.residents

    @property
    def evidence(self) -> Records:
        assert self.snapshot.evidence is not None
        return self.snapshot.evidence

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.arguments.setting(), self.residents.blocks)

    @cached_property
    def strict_evaluator(self) -> Evaluator:
        """Takes nothing from memory, which the proof of a hang must not rely on."""
        return Evaluator(replace(self.arguments.setting(), load=lambda *_: UNKNOWN), self.residents.blocks)

    @cached_property
    def paths(self) -> Paths:
        return Paths(self.kernel.plan.program, self.strict_evaluator)

    @cached_property
    def started(self) -> int:
        return blocks_started(self.card, self.kernel.info, self.residents, self.arguments.launch.shared_bytes)

    @cached_property
    def waiting_to_start(self) -> Mask:
        return later_warps(self.residents, self.schedule)

    @cached_property
    def clusters(self) -> NDArray[np.int64]:
        """A number for each resident block's cluster."""
        shape, grid = self.arguments.launch.cluster or (1, 1, 1), self.residents.grid
        z, y, x = np.unravel_index(self.residents.blocks, grid[::-1])
        return np.asarray((z // shape[2] * grid[1] + y // shape[1]) * grid[0] + x // shape[0], np.int64)

    def spread(self, array: NDArray[Any]) -> NDArray[Any]:
        return np.broadcast_to(array, self.layout.index.shape)

    def rows(self, rows: Any) -> Mask:
        """All threads of these blocks."""
        chosen = np.zeros(self.layout.index.shape, np.bool_)
        chosen[rows] = True
        return chosen

    def first(self, threads: Mask) -> Thread:
        return Thread(self, *divmod(int(threads.argmax()), threads.shape[1]))


class Thread(NamedTuple):
    stall: Stall
    row: int
    column: int

    @property
    def place(self) -> Place:
        return self.stall.layout.places[self.of(self.stall.layout.index)]

    @property
    def block(self) -> int:
        return int(self.stall.residents.blocks[self.row])

    @property
    def flat(self) -> int:
        """Its number when the rows are laid end to end."""
        return self.row * int(self.stall.layout.index.shape[1]) + self.column

    @property
    def alone(self) -> Mask:
        return self.stall.rows((self.row, self.column))

    def of(self, array: NDArray[Any]) -> Any:
        return array[min(self.row, array.shape[0] - 1), min(self.column, array.shape[1] - 1)]

    def number(self, value: Value) -> int | None:
        return int(self.of(value.bits)) if self.of(value.known) else None


def later_warps(residents: Residents, schedule: Schedule) -> Mask:
    """The threads of resident blocks that have not had their turn, which only the serial schedule has."""
    columns = np.arange(residents.live.shape[1])[None, :]
    if schedule != "serial":
        return np.zeros(residents.live.shape, np.bool_)
    last = np.where(residents.live, columns, 0).max(axis=1, keepdims=True)
    return np.asarray((columns // 32 > last // 32) & (columns < residents.block_size))
