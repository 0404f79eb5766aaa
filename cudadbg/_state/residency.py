"""How many of a launch's blocks fit on the card, and what limits that."""

from __future__ import annotations

from cudadbg._artifacts import KernelInfo
from cudadbg._card import Footprint, blocks_per_sm, footprint
from cudadbg._state.residents import Residents
from cudadbg._target.worker import Card

_NEARLY_FULL = 0.8  # clusters leave some multiprocessors unused
_SMS_IN_USE = 0.75


def has_idle_multiprocessors(card: Card, in_use: int) -> bool:
    return in_use < _SMS_IN_USE * card.sms


def capacity(card: Card, info: KernelInfo, threads: int, dynamic_shared: int, registers: int | None = None) -> int:
    shared = info.static_shared + dynamic_shared
    return card.sms * blocks_per_sm(card, threads, registers or info.registers or 1, shared, info.barriers)


def block_footprint(card: Card, info: KernelInfo, threads: int, dynamic_shared: int) -> Footprint:
    return footprint(card, threads, info.registers or 1, info.static_shared + dynamic_shared, info.barriers)


def blocks_started(card: Card, info: KernelInfo, residents: Residents, dynamic_shared: int) -> int:
    """A later launch overwrites the traces of blocks that have exited. Where there is room, none is left to start."""
    full = len(residents.blocks) >= _NEARLY_FULL * capacity(card, info, residents.block_size, dynamic_shared)
    return residents.started if residents.is_newest or full else residents.grid_size


def limit(card: Card, info: KernelInfo, threads: int, dynamic_shared: int) -> str:
    """What keeps a multiprocessor from holding one more block."""
    each = block_footprint(card, info, threads, dynamic_shared)
    reasons = [
        (card.threads_per_sm // 32 // each.warps, f"its limit of {card.threads_per_sm:,} threads"),
        (card.blocks_per_sm, f"its limit of {card.blocks_per_sm} blocks"),
        (
            card.shared_per_sm // max(each.shared, 1),
            f"shared memory: {info.static_shared + dynamic_shared:,} bytes a block, of {card.shared_per_sm:,}",
        ),
        (
            card.registers_per_sm // each.registers,
            f"registers: {info.registers} a thread, of {card.registers_per_sm:,}",
        ),
        (
            card.barriers_per_sm // max(each.barriers, 1),
            f"named barriers: {each.barriers} a block, of {card.barriers_per_sm}",
        ),
    ]
    return min(reasons, key=lambda pair: pair[0])[1]
