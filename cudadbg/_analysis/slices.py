"""The part of a loop that some of its instructions depend on."""

from __future__ import annotations

from collections.abc import Iterable

from cudadbg._analysis.dataflow import Code
from cudadbg._ptx.flow import Loop
from cudadbg._ptx.model import TYPE_BYTES, Imm, Instruction, Reg

_CARRY_OPS = ("addc", "subc", "madc")
# The low bits of their results follow from the low bits of their operands.
_LOW_TO_LOW = frozenset({"mov", "cvt", "add", "sub", "mul", "mad", "and", "or", "xor", "not", "neg"})
_ALL_BITS = frozenset({"hi", "wide", "sat", "cc"})
_FEW_BITS = 20


def backward_slice(code: Code, loop: Loop, seeds: Iterable[Instruction]) -> set[Instruction]:
    """The seeds, with all in the loop that feeds them or decides whether they run."""
    found: set[Instruction] = set()
    followed: set[str] = set()
    pending = list(seeds)
    while pending:
        instruction = pending.pop()
        if instruction in found:
            continue
        found.add(instruction)
        pending += deciding_branches(code, loop, instruction)
        for name in set(code.reads[instruction.index]) - followed:
            followed.add(name)
            pending += code.definitions_in(name, loop)
        if instruction.op in _CARRY_OPS:
            earlier = code.instructions[code.graph.blocks[code.block(instruction)].start : instruction.index]
            pending += [each for each in earlier if "cc" in each.mods][-1:]
    return found


def deciding_branches(code: Code, loop: Loop, instruction: Instruction) -> list[Instruction]:
    return [code.graph.last(block) for block in code.graph.controllers_in_pass(loop)[code.block(instruction)]]


def carried(code: Code, loop: Loop, instructions: Iterable[Instruction]) -> list[str]:
    """The registers through which one pass can affect these instructions in the next."""
    found = set()
    for use in instructions:
        for name in code.reads[use.index]:
            inside = code.definitions_in(name, loop) if name in code.function.registers else []
            if inside and not any(not made.guard and code.precedes(made, use) for made in inside):
                found.add(name)
    return sorted(found)


def bits_that_matter(code: Code, name: str, instructions: set[Instruction]) -> int | None:
    """How many of a register's low bits can affect these instructions; None if all can.

    A `char` counter, or an index that is masked before use, then repeats long before its register does.
    """
    most, seen, pending = 0, set(), [(name, 8 * TYPE_BYTES[code.function.registers[name]])]
    while pending:
        seen.add(step := pending.pop())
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
            pending += [(each, kept) for each in code.writes[use.index] if (each, kept) not in seen]
    return most if 0 < most <= _FEW_BITS else None
