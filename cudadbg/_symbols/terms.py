"""What a C expression is lowered to: a tree of operations on 64-bit words, in which a float is a double's bits.

This file evaluates one for one thread. `_cpu/tools/stepper/formulas.py` compiles one for a whole warp.
"""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple, Protocol

from cudadbg._errors import UsageError

NOT_SET = "not yet set"
OPTIMISED_OUT = "optimized out"  # as gdb spells it
SINGLE, HALF, BFLOAT = 8 << 8 | 23, 5 << 8 | 10, 8 << 8 | 7  # bits of exponent and of fraction


class Op(IntEnum):
    CONSTANT = 0
    SPECIAL = 1  # an axis of threadIdx, blockIdx, blockDim or gridDim, counted through all four
    WORD = 2  # this and LONG: a kept register at `value & 0xFFFFFFFF`, if its flag at `value >> 32` is set
    LONG = 3
    LOCAL = 4  # the address of that offset in the frame
    UNKNOWN = 5
    # Of one operand.
    LOAD = 6  # that many bytes
    SIGNED = 7  # this and UNSIGNED: keeps that many bits
    UNSIGNED = 8
    WIDEN = 9  # from that format's bits
    NARROW = 10
    FLOAT = 11  # from an integer, which is signed if `value` is
    TRUNCATE = 12
    # Of two.
    ADD = 13
    SUBTRACT = 14
    MULTIPLY = 15
    AND = 16
    OR = 17
    XOR = 18
    EQUAL = 19
    LESS = 20  # this and the next three are signed if `value` is
    DIVIDE = 21
    REMAINDER = 22
    SHIFT_RIGHT = 23
    SHIFT_LEFT = 24
    FLOAT_ADD = 25
    FLOAT_SUBTRACT = 26
    FLOAT_MULTIPLY = 27
    FLOAT_DIVIDE = 28
    FLOAT_EQUAL = 29
    FLOAT_LESS = 30
    FLOAT_AT_MOST = 31
    # Of three.
    CHOOSE = 32


class Term(NamedTuple):
    op: Op
    value: int = 0
    operands: tuple[Term, ...] = ()
    name: str = ""  # of the variable, if it may be unknown
    why: str = NOT_SET


class ValueUnknown(UsageError):
    def __init__(self, name: str, why: str) -> None:
        super().__init__(name, why)
        self.why = why

    def __str__(self) -> str:
        return f"The value of {self.args[0]} is not known here: it is {self.why}."


class Reader(Protocol):
    """One frame of one thread."""

    def read(self, address: int, size: int) -> bytes:
        """Raises UsageError if it cannot."""

    def leaf(self, term: Term) -> int | None:
        """A special, a register or a local address. None if it is not set."""


def constant(number: float) -> Term:
    return Term(Op.CONSTANT, number % 2**64 if isinstance(number, int) else bits_of(number))


def apply(op: Op, *operands: Term, value: int = 0) -> Term:
    return Term(op, value, operands)


def bits_of(number: float) -> int:
    return int.from_bytes(struct.pack("<d", number), "little")


def float_of(bits: int) -> float:
    return float(struct.unpack("<d", bits.to_bytes(8, "little"))[0])


def signed(number: int, bits: int = 64) -> int:
    return (number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def evaluate(term: Term, reader: Reader) -> int:
    """From 0 to 2**64."""
    op, value = term.op, term.value
    if op == Op.CONSTANT:
        return value
    if op <= Op.UNKNOWN:
        if op == Op.UNKNOWN or (found := reader.leaf(term)) is None:
            raise ValueUnknown(term.name, term.why)
        return found
    first = evaluate(term.operands[0], reader)
    if op == Op.CHOOSE:
        return evaluate(term.operands[1 if first else 2], reader)
    if op == Op.LOAD:
        return int.from_bytes(reader.read(first, value), "little")
    if op < Op.ADD:
        return _UNARY[op](first, value) % 2**64
    second = evaluate(term.operands[1], reader)
    if op >= Op.FLOAT_ADD:
        result = _FLOATS[op](float_of(first), float_of(second))
        return int(result) if isinstance(result, bool) else bits_of(result)
    if op in (Op.DIVIDE, Op.REMAINDER) and not second:
        raise UsageError("Division by zero.")
    return int(_INTEGERS[op](*map(signed if value else int, (first, second)))) % 2**64


def _widen(bits: int, form: int) -> int:
    if form == HALF:
        return bits_of(struct.unpack("<e", (bits & 0xFFFF).to_bytes(2, "little"))[0])
    return bits_of(struct.unpack("<f", ((bits << 16 * (form == BFLOAT)) & 0xFFFFFFFF).to_bytes(4, "little"))[0])


def _narrow(bits: int, form: int) -> int:
    number, code = float_of(bits), "<e" if form == HALF else "<f"
    try:
        packed = int.from_bytes(struct.pack(code, number), "little")
    except OverflowError:
        packed = int.from_bytes(struct.pack(code, math.copysign(math.inf, number)), "little")
    return packed + 0x7FFF + (packed >> 16 & 1) >> 16 if form == BFLOAT else packed


def _truncate(bits: int, _: int) -> int:
    number = float_of(bits)
    return int(min(max(number, -(2**63)), 2**63 - 1)) if number == number else 0


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _float_quotient(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


_UNARY: dict[Op, Callable[[int, int], int]] = {
    Op.SIGNED: signed,
    Op.UNSIGNED: lambda number, bits: number % (1 << bits),
    Op.WIDEN: _widen,
    Op.NARROW: _narrow,
    Op.FLOAT: lambda number, is_signed: bits_of(float(signed(number) if is_signed else number)),
    Op.TRUNCATE: _truncate,
}
_INTEGERS: dict[Op, Callable[[int, int], int]] = {
    Op.ADD: operator.add,
    Op.SUBTRACT: operator.sub,
    Op.MULTIPLY: operator.mul,
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.EQUAL: operator.eq,
    Op.LESS: operator.lt,
    Op.DIVIDE: _quotient,
    Op.REMAINDER: lambda a, b: a - b * _quotient(a, b),
    Op.SHIFT_RIGHT: lambda a, b: a >> min(b % 2**64, 64),
    Op.SHIFT_LEFT: lambda a, b: a << min(b, 64),
}
_FLOATS: dict[Op, Callable[[float, float], float]] = {
    Op.FLOAT_ADD: operator.add,
    Op.FLOAT_SUBTRACT: operator.sub,
    Op.FLOAT_MULTIPLY: operator.mul,
    Op.FLOAT_DIVIDE: _float_quotient,
    Op.FLOAT_EQUAL: operator.eq,
    Op.FLOAT_LESS: operator.lt,
    Op.FLOAT_AT_MOST: operator.le,
}
