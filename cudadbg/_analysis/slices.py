"""The part of a loop that some of its instructions depend on."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Set
from itertools import accumulate

from cudadbg._analysis.dataflow import Code
from cudadbg._ptx.flow import Loop
from cudadbg._ptx.graphs import reachable
from cudadbg._ptx.model import TYPE_BYTES, Imm, Instruction, Reg

_CARRY_OPS = ("addc", "subc", "madc")
# The low bits of their results follow from the low bits of their operands.
_LOW_TO_LOW = frozenset({"mov", "cvt", "add", "sub", "mul", "mad", "and", "or", "xor", "not", "neg"})
_ALL_BITS = frozenset({"hi", "wide", "sat", "cc"})
_FEW_BITS = 20

# A register stands for its definitions and a block for the branches that decide on it, which keeps the edges few.
Source = Instruction | str | int


def backward_slice(
    code: Code, loop: Loop, seeds: Iterable[Source], short_of: Set[Instruction] = frozenset()
) -> set[Instruction]:
    """The seeds, with all in the loop that feeds them or decides whether they run."""
    found = reachable(seeds, lambda each: () if each in short_of else direct_sources(code, loop, each))
    return {each for each in found if isinstance(each, Instruction)} - short_of


def direct_sources(code: Code, loop: Loop, source: Source) -> list[Source]:
    if isinstance(source, str):
        return [*code.definitions_in(source, loop)]
    if isinstance(source, int):
        return [code.graph.last(block) for block in code.graph.controllers_in_pass(loop)[source]]
    found: list[Source] = [code.block(source), *code.reads[source.index]]
    if source.op in _CARRY_OPS:
        earlier = code.instructions[code.graph.blocks[code.block(source)].start : source.index]
        found += [each for each in earlier if "cc" in each.mods][-1:]
    return found


class Carried:
    """The registers through which one pass can affect an instruction in the next."""

    def __init__(self, code: Code, loop: Loop) -> None:
        self._code, self._loop = code, loop
        self._spans: dict[str, tuple[list[tuple[int, int]], list[int]]] = {}

    def into(self, instructions: Iterable[Instruction]) -> list[str]:
        code = self._code
        return sorted(
            {
                name
                for use in instructions
                for name in code.reads[use.index]
                if name in code.function.registers
                and code.definitions_in(name, self._loop)
                and not self._is_set_before(name, use)
            }
        )

    def _is_set_before(self, name: str, use: Instruction) -> bool:
        """Whether one of its definitions precedes the use. In the dominator tree's order, each precedes a span."""
        if name not in self._spans:
            made = sorted(self._span(each) for each in self._code.definitions_in(name, self._loop) if not each.guard)
            self._spans[name] = [start for start, _ in made], list(accumulate((end for _, end in made), max))
        (starts, ends), (block, index) = self._spans[name], self._span(use)[0]
        earlier = bisect_right(starts, (block, index - 1))
        return earlier > 0 and ends[earlier - 1] >= block

    def _span(self, instruction: Instruction) -> tuple[tuple[int, int], int]:
        low, own = self._code.graph.dominator_intervals[self._code.block(instruction)]
        return (-own, instruction.index), -low


def bits_that_matter(code: Code, name: str, instructions: set[Instruction]) -> int | None:
    """How many of a register's low bits can affect these instructions; None if all can.

    A `char` counter, or an index that is masked before use, then repeats long before its register does.
    """
    most, seen, pending = 0, set(), [(name, 8 * TYPE_BYTES[code.function.registers[name]])]
    while pending and most <= _FEW_BITS:
        if (step := pending.pop()) in seen:
            continue
        seen.add(step)
        source, bits = step
        for use in (each for each in code.uses.get(source, ()) if each in instructions):
            is_integer = bool(use.types) and all(
                kind[0] in "us" or (kind[1].isdigit() and kind[0] == "b") for kind in use.types
            )
            is_plain = _ALL_BITS.isdisjoint(use.mods) and all(isinstance(each, Reg | Imm) for each in use.operands)
            if not (is_integer and is_plain and use.op in _LOW_TO_LOW):
                most = max(most, bits)
                continue
            mask = code.constant(use.operands[2], use) if use.op == "and" else None
            widths = [8 * TYPE_BYTES[kind] for kind in use.types]
            kept = min(bits, *widths, mask.bit_length() if mask is not None and mask >= 0 else bits)
            pending += [(each, kept) for each in code.writes[use.index]]
    return most if 0 < most <= _FEW_BITS else None
