"""The instructions at which a thread waits for other threads."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from cudadbg._ptx import effects
from cudadbg._ptx.model import Imm, Instruction, Operand

FULL_MASK = 0xFFFFFFFF
_ZERO = Imm(0)
_WARP_OPS = frozenset({"shfl", "vote", "match", "redux", "elect"})


@dataclass(frozen=True)
class Sync:
    kind: Literal["barrier", "cluster", "warp-sync"]
    operand: Operand = _ZERO  # a barrier's number, or a warp's mask
    count: Operand | None = None  # of a barrier that is not for the whole block


def sync_of(instruction: Instruction) -> Sync | None:
    op, mods = instruction.op, instruction.mods
    if (op in _WARP_OPS and "sync" in mods) or (op == "bar" and "warp" in mods):
        return Sync("warp-sync", instruction.operands[-1])
    if op not in ("bar", "barrier") or "arrive" in mods:
        return None
    if "cluster" in mods:
        return Sync("cluster")
    number, *count = effects.sources(instruction)[: -1 if "red" in mods else None]
    return Sync("barrier", number, count[0] if count else None)


def only_arrives(instruction: Instruction) -> bool:
    return instruction.op in ("bar", "barrier") and "arrive" in instruction.mods


def needs_converged_warp(instruction: Instruction) -> bool:
    return instruction.op in ("bar", "barrier", "call", "activemask") or not {"sync", "aligned"}.isdisjoint(
        instruction.mods
    )


def meets_others(instruction: Instruction) -> bool:
    """Whether running it can release another thread, or hand it a value, without a write to memory."""
    return bool(sync_of(instruction)) or only_arrives(instruction)
