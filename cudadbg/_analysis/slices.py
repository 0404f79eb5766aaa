"""The part of a loop that some of its instructions depend on."""

from __future__ import annotations

from collections.abc import Iterable

from cudadbg._analysis.dataflow import Code
from cudadbg._ptx.flow import Loop
from cudadbg._ptx.model import Instruction

_CARRY_OPS = ("addc", "subc", "madc")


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
    controllers = code.graph.controllers[code.block(instruction)]
    return [code.graph.last(block) for block in controllers if block in loop.blocks]


def carried(code: Code, loop: Loop, instructions: Iterable[Instruction]) -> list[str]:
    """The registers through which one pass can affect these instructions in the next."""
    found = set()
    for use in instructions:
        for name in code.reads[use.index]:
            inside = code.definitions_in(name, loop) if name in code.function.registers else []
            if inside and not any(not made.guard and code.precedes(made, use) for made in inside):
                found.add(name)
    return sorted(found)
