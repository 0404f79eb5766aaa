"""A GPU's resources, and what a block takes of them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

Dim3 = tuple[int, int, int]

MAX_THREADS = 1024  # of a block
MAX_BLOCK = (1024, 1024, 64)
MAX_GRID = (2**31 - 1, 65535, 65535)

_BARRIERS = 16  # that a block can name
_REGISTER_UNIT = 256
_PARTITIONS = 4  # of a multiprocessor; each holds the registers of whole warps


@dataclass(frozen=True)
class Card:
    name: str
    backend: Literal["gpu", "cpu"]
    arch: str  # "sm_90"
    sms: int
    threads_per_sm: int
    blocks_per_sm: int
    registers_per_sm: int
    shared_per_sm: int
    shared_reserved_per_block: int
    driver: str | None = None

    @property
    def capability(self) -> int:
        """90 for compute capability 9.0."""
        return int(self.arch.removeprefix("sm_"))

    @property
    def shared_per_block(self) -> int:
        """The most that a kernel can opt in to."""
        return self.shared_per_sm - self.shared_reserved_per_block

    @property
    def barriers_per_sm(self) -> int:
        """From Hopper on, the blocks of a multiprocessor share a pool of named barriers."""
        if self.capability < 90:
            return _BARRIERS * self.blocks_per_sm
        return 64 if self.blocks_per_sm >= 32 else self.blocks_per_sm


class Footprint(NamedTuple):
    warps: int
    registers: int
    shared: int
    barriers: int


def footprint(card: Card, threads: int, registers: int, shared: int, barriers: int) -> Footprint:
    warps, per_warp = -(-threads // 32), round_up(32 * max(registers, 1), _REGISTER_UNIT)
    most_warps = card.registers_per_sm // _PARTITIONS // per_warp * _PARTITIONS
    blocks = most_warps // warps
    # Charged as an equal share, so that what is lost between the partitions counts too.
    charged = max(warps * per_warp, card.registers_per_sm // (blocks + 1) + 1)
    unit = 128 if card.shared_reserved_per_block else 256
    return Footprint(warps, charged, round_up(shared + card.shared_reserved_per_block, unit), barriers)


def blocks_per_sm(card: Card, threads: int, registers: int, shared: int, barriers: int) -> int:
    """`registers` is for a thread, `shared` is a block's static and dynamic bytes, and `barriers` as ptxas counts."""
    block = footprint(card, max(threads, 1), registers, shared, barriers)
    return min(
        card.blocks_per_sm,
        card.threads_per_sm // 32 // block.warps,
        card.registers_per_sm // block.registers,
        card.shared_per_sm // max(block.shared, 1),
        card.barriers_per_sm // max(block.barriers, 1),
    )


def round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit
