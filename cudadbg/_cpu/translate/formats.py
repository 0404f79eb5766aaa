"""Float formats and rounding, for the families that compute with floats."""

from __future__ import annotations

import math
from collections.abc import Callable

from cudadbg._cpu.dsl.compiler import PREFIX
from cudadbg._cpu.machine import numbers
from cudadbg._cpu.machine.numbers import Rounding
from cudadbg._cpu.translate.emitter import Emitter
from cudadbg._cpu.translate.ir import Value

ROUNDINGS = "rn rz rm rp"
SMALL_FORMATS = {
    "f16": numbers.HALF,
    "bf16": numbers.BFLOAT,
    "tf32": numbers.TF32,
    "e4m3": numbers.E4M3,
    "e5m2": numbers.E5M2,
}
_HOST_ROUNDING = {"rz": 0, "rn": 1, "rp": 2, "rm": 3}  # as `llvm.set.rounding` numbers them


def flushed(value: Value) -> Value:
    """Subnormals become zero."""
    smallest = 2.0**-126 if value.type == "float" else 2.0**-1022
    return value.apply("fabs").test("olt", smallest).choose(value.like(0).apply("copysign", value), value)


def saturated(value: Value) -> Value:
    return value.test("ogt", 0).choose(value.test("olt", 1).choose(value, 1), 0)


def rounded(e: Emitter, rounding: str, operation: Callable[..., Value], *operands: Value) -> Value:
    """Runs the operation with the processor's own rounding set to that."""
    if rounding in ("", "rn"):
        return operation(*operands)
    # LLVM may move arithmetic across a call, but not a volatile access.
    for row, operand in enumerate(operands):
        e.staging(row).store(operand, volatile=True)
    e.code.call(PREFIX + numbers.round_toward.__name__, [e.constant(_HOST_ROUNDING[rounding], "i64")])
    result = operation(
        *(e.staging(row).load(each.type, uniform=each.uniform, volatile=True) for row, each in enumerate(operands))
    )
    e.staging(0).store(result, volatile=True)
    e.code.call(PREFIX + numbers.round_toward.__name__, [e.constant(_HOST_ROUNDING["rn"], "i64")])
    e.cost += 20
    return e.staging(0).load(result.type, uniform=result.uniform, volatile=True)


def widened(e: Emitter, bits: Value, kind: str, *, flush: bool = False) -> Value:
    """A small format's number, in the low bits, as a float."""
    bits = bits.resize(32)
    if kind == "bf16":
        return flushed((bits << 16).as_float()) if flush else (bits << 16).as_float()
    if kind != "f16":
        return e.by_lane(numbers.widen_lanes, SMALL_FORMATS[kind], bits).as_float().cast("fptrunc", "float")
    size = bits & 0x7FFF
    normal = (size << 13) + size.test("uge", 0x7C00).choose(224 << 23, 112 << 23)
    subnormal = size.like(0) if flush else (size.cast("sitofp", "float") * 2.0**-24).as_bits()
    return (size.test("ult", 0x400).choose(subnormal, normal) | (bits & 0x8000) << 16).as_float()


def narrowed(e: Emitter, value: Value, kind: str, rounding: str = "rn", *, flush: bool = False) -> Value:
    """The bits of the nearest number in a small format, in a word."""
    form = SMALL_FORMATS[kind] | Rounding[rounding.upper()] << 16
    form |= numbers.FINITE * ("satfinite" in e.mods) | numbers.FLUSH * flush
    return e.by_lane(numbers.narrow_lanes, form, value.cast("fpext", "double")).resize(32)


def sticky_sum(a: Value, b: Value) -> Value:
    """A sum of doubles whose last bit is set if it is inexact, so that rounding it again does no harm."""
    total = a + b
    part = total - a
    error = (a - (total - part)) + (b - part)
    bits = total.as_bits()
    inexact = error.test("one", 0) & total.apply("fabs").test("olt", math.inf)
    toward_zero = bits + (bits ^ error.as_bits()).shift_right(63, signed=True)
    return inexact.choose(toward_zero | 1, bits).as_float()


def elements(e: Emitter, index: int, kind: str) -> list[Value]:
    """The one or two numbers in an operand, flushed if the instruction says so."""
    value, flush = e.get(index, kind), "ftz" in e.mods
    if value.is_float:
        return [flushed(value) if flush and kind == "f32" else value]
    return [widened(e, value >> at, kind.removesuffix("x2"), flush=flush) for at in range(0, value.bits, 16)]


def packed(parts: list[Value], bits: int = 16) -> Value:
    total = parts[0]
    for index, part in enumerate(parts[1:], 1):
        total |= part << bits * index
    return total
