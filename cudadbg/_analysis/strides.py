"""What is known of an address whose index is not: its place within each element of an array of structs."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cudadbg._analysis.evaluate import Evaluator
from cudadbg._analysis.memory import Access
from cudadbg._analysis.points import Point
from cudadbg._ptx.model import Operand

_MAX_DEPTH = 8


class Stride(NamedTuple):
    """The numbers `start + n * step`."""

    start: int
    step: int

    def may_overlap(self, size: int, address: int, length: int) -> bool:
        return not self.step or (address + length - 1 - self.start) % self.step < size + length - 1


_ANY = Stride(0, 1)


def stride_of(evaluator: Evaluator, access: Access, use: Point) -> Stride:
    """Of a global address. Shared ones are tagged, and so say nothing."""
    if access.space != "global":
        return _ANY
    start, step = _stride(evaluator, access.address.base, use, _MAX_DEPTH)
    return Stride(start + access.address.offset, step)


def _stride(evaluator: Evaluator, operand: Operand | None, use: Point, depth: int) -> Stride:
    bits, known = evaluator.value(operand, use)
    if known.all():
        numbers = bits.view(np.int64)
        return Stride(int(numbers.flat[0]), int(np.gcd.reduce((numbers - numbers.flat[0]).ravel())))
    made = use.code.definition(operand, use.instruction)
    if not made or not depth or (made.types[-1:] not in (["s64"], ["u64"], ["b64"]) and "wide" not in made.mods):
        return _ANY
    if made.op == "add":
        first, second = (_stride(evaluator, each, use.at(made), depth - 1) for each in made.operands[1:])
        return Stride(first.start + second.start, math.gcd(first.step, second.step))
    if made.op in ("mul", "shl") and "hi" not in made.mods and (factor := use.code.constant(made.operands[2], made)):
        return Stride(0, abs(factor) if made.op == "mul" else 1 << factor % 64)
    return _ANY
