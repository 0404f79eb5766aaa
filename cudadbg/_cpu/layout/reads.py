"""How much of what a load reads has to exist. Correct code reads more than it uses, in ways that a GPU allows."""

from __future__ import annotations

from functools import cached_property

from cudadbg._analysis.dataflow import Code
from cudadbg._analysis.demand import Demand
from cudadbg._ptx import effects
from cudadbg._ptx.model import Imm, Instruction, Operand

_MAX_DEPTH = 6


class Reads:
    def __init__(self, code: Code) -> None:
        self._code, self._demand = code, Demand(code)

    def needed_bytes(self, load: Instruction, items: tuple[Operand, ...], item_bytes: int) -> int:
        """From its start. The load is aligned, so the rest is on the same page."""
        size = item_bytes * len(items)
        if len(items) == 1 and self._is_word_around_field(load, size):
            return 1
        # The compiler merges neighbouring loads, and rounds the result up to a power of two.
        ends = [
            at * item_bytes + min((bits.bit_length() + 7) // 8, item_bytes) if bits > 0 else (at + 1) * item_bytes
            for at, item in enumerate(items)
            if (bits := self._demand.of(item))
        ]
        return min(max(ends, default=size), load.used_bytes.bit_length() or size)

    def is_rounded_down(self, access: Instruction, size: int) -> bool:
        """Whether its address is that of the aligned word around some smaller field."""
        address = effects.address_of(access)
        return bool(address and not address.offset and self._is_rounded(address.base, access, size, _MAX_DEPTH))

    def _is_word_around_field(self, load: Instruction, size: int) -> bool:
        """An atomic on one or two bytes is done on their word, and begins by reading that."""
        is_atomic = "relaxed" in load.mods or "acquire" in load.mods or self._place(load) in self._atomic_places
        return (size == 4 and is_atomic) or self.is_rounded_down(load, size)

    @cached_property
    def _atomic_places(self) -> set[object]:
        return {self._place(each) for each in self._code.live if each.op == "atom"}

    def _place(self, access: Instruction) -> object:
        address = effects.address_of(access)
        return address and (self._source(address.base, access)[0], address.offset)

    def _source(self, address: Operand | None, use: Instruction) -> tuple[Operand, Instruction | None]:
        """Behind copies and a change of state space."""
        operand, made = self._code.origin(address or Imm(0), use)
        return self._code.origin(made.operands[1], made) if made and made.op == "cvta" else (operand, made)

    def _is_rounded(self, address: Operand | None, use: Instruction, size: int, depth: int) -> bool:
        """As by `p & ~3` or `p - (p & 3)`."""
        _, made = self._source(address, use)
        if not made or not depth or size == 1:
            return False
        if made.op == "and":
            return self._code.constant(made.operands[2], made) == -size
        if made.op == "sub":
            _, rest = self._source(made.operands[2], made)
            mask = self._code.constant(rest.operands[2], rest) if rest and rest.op == "and" else None
            return mask is not None and size // 2 <= mask < size
        return made.op == "add" and any(self._is_rounded(each, made, size, depth - 1) for each in made.operands[1:])
