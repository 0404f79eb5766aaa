"""An instruction together with the calls that led to it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from cudadbg._analysis.dataflow import Code
from cudadbg._ptx.flow import Loop
from cudadbg._ptx.model import Instruction


class Point(NamedTuple):
    code: Code
    instruction: Instruction
    caller: Point | None = None

    @property
    def block(self) -> int:
        return self.code.block(self.instruction)

    def at(self, instruction: Instruction) -> Point:
        return Point(self.code, instruction, self.caller)

    def start_of(self, block: int) -> Point | None:
        """The first instruction of one of the function's blocks. Its exit leads back to the caller."""
        graph = self.code.graph
        if block != graph.exit:
            return self.at(self.code.instructions[graph.blocks[block].start])
        return self.caller and self.caller.following()

    def following(self) -> Point | None:
        """What comes after an instruction that does not branch."""
        if self.instruction.index + 1 < len(self.code.instructions):
            return self.at(self.code.instructions[self.instruction.index + 1])
        return self.start_of(self.code.graph.exit)

    def past(self, loop: Loop) -> list[Point]:
        """Where a thread goes on when it leaves the loop."""
        graph = self.code.graph
        targets = {each for block in self.code.exiting_blocks(loop) for each in graph.successors(block)} - loop.blocks
        return [point for block in sorted(targets) if (point := self.start_of(block))]

    def outwards(self) -> Iterator[Point]:
        """Itself, then each call behind it."""
        point: Point | None = self
        while point:
            yield point
            point = point.caller


def entry_of(code: Code, caller: Point | None = None) -> Point:
    return Point(code, code.instructions[0], caller)
