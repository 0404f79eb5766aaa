"""Works out operands for many threads at once, where they follow from a thread's number and the launch's arguments.

Arrays have a row for each block and a column for each thread, or one of either where all are alike.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cudadbg._analysis import arithmetic
from cudadbg._analysis.arithmetic import Bits
from cudadbg._analysis.calls import passed_by
from cudadbg._analysis.memory import SHARED_OFFSET, SHARED_TAG, Access, read_by
from cudadbg._analysis.points import Point
from cudadbg._card import Dim3, round_up
from cudadbg._ptx import effects
from cudadbg._ptx.model import Group, Imm, Instruction, Operand, Reg, Special, Sym

Mask = NDArray[np.bool_]

EVERYONE: Mask = np.ones((1, 1), np.bool_)
_MAX_DEPTH = 80


class Value(NamedTuple):
    bits: Bits
    known: Mask


UNKNOWN = Value(np.zeros((1, 1), np.uint64), ~EVERYONE)


def constant(number: int) -> Value:
    return Value(np.full((1, 1), number % 2**64, np.uint64), EVERYONE)


@dataclass
class Setting:
    grid: Dim3
    block: Dim3
    cluster: Dim3 = (1, 1, 1)
    parameters: Mapping[str, bytes] = field(default_factory=dict)
    addresses: Mapping[str, int] = field(default_factory=dict)  # of variables; in shared memory, the offset
    load: Callable[[Access, Value], Value] = lambda *_: UNKNOWN  # what a read of those addresses gives
    recursive: Collection[str] = ()  # functions whose arguments differ from one depth to the next


class Evaluator:
    def __init__(self, setting: Setting, blocks: NDArray[np.int64]) -> None:
        self.setting = setting
        self.blocks = blocks
        self.threads = np.arange(round_up(int(np.prod(setting.block)), 32), dtype=np.uint64)[None, :]
        self._results: dict[tuple[Point, str], Value] = {}
        self._depth = 0

    def value(self, operand: Operand | None, use: Point) -> Value:
        match operand:
            case Imm():
                return constant(operand.value)
            case Special():
                return self._special(operand.name)
            case Sym() if operand.name in self.setting.addresses:
                return constant(self.setting.addresses[operand.name] + operand.offset)
            case Reg():
                found = self._register(operand, use)
                return Value(found.bits ^ np.uint64(1), found.known) if operand.negated else found
        return UNKNOWN

    def result(self, point: Point) -> Value:
        return self._result(point, point.code.writes[point.instruction.index][0])

    def address(self, access: Access, use: Point) -> Value:
        base = self.value(access.address.base or Imm(0), use)
        bits = base.bits + np.uint64(access.address.offset % 2**64)
        if access.space == "shared":
            bits = bits & np.uint64(SHARED_OFFSET) | np.uint64(SHARED_TAG)
        return Value(bits, base.known)

    def outcomes(self, point: Point) -> tuple[Mask, Mask]:
        """The threads that may run a guarded instruction, and those that may skip it."""
        if not point.instruction.guard:
            return EVERYONE, ~EVERYONE
        bits, known = self.value(point.instruction.guard, point)
        return (bits != 0) | ~known, (bits == 0) | ~known

    def _register(self, register: Reg, use: Point) -> Value:
        made = use.code.reaching(register, use.instruction)
        if not made or self._depth > _MAX_DEPTH:
            return UNKNOWN
        key = use.at(made), register.name
        if key not in self._results:
            self._results[key] = UNKNOWN  # for a value that feeds itself
            self._depth += 1
            self._results[key] = self._result(*key)
            self._depth -= 1
        return self._results[key]

    def _result(self, point: Point, name: str) -> Value:
        made = point.instruction
        position = point.code.writes[made.index].index(name)
        if made.op == "ld" and made.space == "param":
            return self._parameter(point, position)
        if access := read_by(point.code, made):
            single = not isinstance(made.operands[0], Group)
            return self.setting.load(access, self.address(access, point)) if single else UNKNOWN
        if made.op == "cvta":
            return self._converted(point)
        if made.op == "shfl" and "idx" in made.mods and position == 0:
            return self._broadcast(point)
        if made.op == "elect" and point.code.function.registers[name] == "pred":
            return Value((self.threads % 32 == 0).astype(np.uint64), EVERYONE)
        if made.op not in arithmetic.OPS or not isinstance(made.operands[0], Reg):
            return UNKNOWN
        sources = [self.value(each, point) for each in made.operands[1:]]
        known = reduce(np.logical_and, (each.known for each in sources))
        if made.op in ("and", "or") and "pred" in made.mods:
            for each in sources:
                known = known | (each.known & (each.bits == int(made.op == "or")))
        bits = arithmetic.compute(made, [each.bits for each in sources]) if known.any() else None
        return UNKNOWN if bits is None else Value(bits, known)

    def _parameter(self, point: Point, position: int) -> Value:
        made, address = point.instruction, effects.address_of(point.instruction)
        if not address or not isinstance(address.base, Sym) or point.code.name in self.setting.recursive:
            return UNKNOWN
        size = arithmetic.width(made.types[-1]) // 8
        offset = address.offset + position * size
        if point.caller:
            store = passed_by(point.caller.code, point.caller.instruction, point.code, address.base.name, offset)
            return self.value(store.operands[1], point.caller.at(store)) if store else UNKNOWN
        data = self.setting.parameters.get(address.base.name, b"")[offset : offset + size]
        if len(data) < size:
            return UNKNOWN
        return constant(int.from_bytes(data, "little", signed=made.types[-1][0] == "s"))

    def _converted(self, point: Point) -> Value:
        made = point.instruction
        bits, known = self.value(made.operands[1], point)
        if made.space == "shared":
            bits = bits & np.uint64(SHARED_OFFSET) | np.uint64(0 if "to" in made.mods else SHARED_TAG)
        return UNKNOWN if made.space in ("local", "param") else Value(bits, known)

    def _broadcast(self, point: Point) -> Value:
        made: Instruction = point.instruction
        lane, clamp = (point.code.constant(each, made) for each in made.operands[2:4])
        if lane is None or clamp != 31:
            return UNKNOWN
        bits, known = self.value(made.operands[1], point)
        columns = (self.threads[0] // 32 * 32).astype(np.intp) + lane % 32
        return Value(
            bits[:, columns] if bits.shape[1] > 1 else bits, known[:, columns] if known.shape[1] > 1 else known
        )

    def _special(self, name: str) -> Value:
        setting = self.setting
        base, _, axis = name.partition(".")
        if base == "%laneid":
            return Value(self.threads % 32, EVERYONE)
        if axis not in ("x", "y", "z"):
            return UNKNOWN
        index = "xyz".index(axis)
        sizes = {"%ntid": setting.block, "%nctaid": setting.grid, "%cluster_nctaid": setting.cluster}
        if base in sizes:
            return constant(sizes[base][index])
        if base not in ("%tid", "%ctaid", "%cluster_ctaid", "%clusterid"):
            return UNKNOWN
        numbers, shape = (self.threads, setting.block) if base == "%tid" else (self.blocks[:, None], setting.grid)
        if shape[index] == 1:
            return constant(0)
        position = numbers.astype(np.uint64) // np.uint64(np.prod(shape[:index])) % np.uint64(shape[index])
        if base.startswith("%cluster"):
            position = np.divmod(position, np.uint64(setting.cluster[index]))[base == "%cluster_ctaid"]
        return Value(position, EVERYONE)
