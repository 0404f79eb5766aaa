"""Arithmetic on floats of every width."""

from __future__ import annotations

import math
from collections.abc import Callable

from cudadbg._cpu.machine.numbers import Curve, curve_lanes
from cudadbg._cpu.translate.emitter import Emitter, translates
from cudadbg._cpu.translate.formats import (
    ROUNDINGS,
    elements,
    flushed,
    narrowed,
    packed,
    rounded,
    saturated,
    sticky_sum,
)
from cudadbg._cpu.translate.ir import Value
from cudadbg._ptx.model import Reg


def _compute(e: Emitter, operation: Callable[..., Value], *given: list[Value]) -> Value:
    """Applies it to the operands, or to those given, with the instruction's rounding, flushing and clamping."""
    operands = zip(*(given or [elements(e, index, e.type) for index in range(1, len(e.operands))]), strict=True)
    if e.type in ("f32", "f64"):
        result = rounded(e, e.modifier(ROUNDINGS), operation, *next(operands))
        result = flushed(result) if "ftz" in e.mods else result
        return saturated(result) if "sat" in e.mods else result
    parts = []
    for numbers in operands:
        result = operation(*(each.cast("fpext", "double") for each in numbers))
        if "sat" in e.mods:
            result = saturated(result)
        elif "relu" in e.mods:
            result = result.test("ole", 0).choose(0, result)
        parts.append(narrowed(e, result, e.type.removesuffix("x2"), flush="ftz" in e.mods))
    return packed(parts)


def _may_fuse(e: Emitter) -> bool:
    """The assembler fuses a product into a sum unless one of them names its rounding."""
    return len(e.mods) == 1 and not e.guard


def _multiply_add(e: Emitter) -> Callable[[Value, Value, Value], Value]:
    if e.type in ("f32", "f64"):
        return lambda a, b, c: a.apply("fma", b, c)
    return lambda a, b, c: sticky_sum(a * b, c)


@translates("add sub", f"{ROUNDINGS} ftz sat", floats=True)
def add(e: Emitter) -> None:
    def signed(values: list[Value]) -> list[Value]:
        return values if e.op == "add" else [-each for each in values]

    first, second = (e.products.get(each.name) if isinstance(each, Reg) else None for each in e.operands[1:])
    if first and _may_fuse(e):
        e.put(_compute(e, _multiply_add(e), *first, signed(elements(e, 2, e.type))))
    elif second and _may_fuse(e):
        e.put(_compute(e, _multiply_add(e), signed(second[0]), second[1], elements(e, 1, e.type)))
    else:
        e.put(_compute(e, Value.__add__ if e.op == "add" else Value.__sub__))


@translates("mul", f"{ROUNDINGS} ftz sat", floats=True)
def multiply(e: Emitter) -> None:
    factors, target = (elements(e, 1, e.type), elements(e, 2, e.type)), e.operands[0]
    e.put(_compute(e, Value.__mul__, *factors))
    if _may_fuse(e) and isinstance(target, Reg) and target.name not in e.frame.not_only_summed:
        e.products[target.name] = factors


@translates("fma mad", f"{ROUNDINGS} ftz sat relu", floats=True)
def multiply_add(e: Emitter) -> None:
    e.put(_compute(e, _multiply_add(e)))


@translates("div", f"{ROUNDINGS} ftz approx full", floats=True)
def divide(e: Emitter) -> None:
    def approximate(a: Value, b: Value) -> Value:
        return b.apply("fabs").test("ogt", 2.0**126).choose(a * b.like(0).apply("copysign", b), a / b)

    e.cost += 3
    e.put(_compute(e, approximate if "approx" in e.mods else Value.__truediv__))


@translates("rcp sqrt rsqrt", f"{ROUNDINGS} ftz approx", floats=True)
def root_or_reciprocal(e: Emitter) -> None:
    def exact(a: Value) -> Value:
        root = a if e.op == "rcp" else a.apply("sqrt")
        return root if e.op == "sqrt" else 1 / root

    def from_upper_half(a: Value) -> Value:
        result = exact(flushed((a.as_bits() & -1 << 32).as_float()))
        return (result.is_nan().choose(0x7FFFFFFF << 32, result.as_bits()) & -1 << 32).as_float()

    e.cost += 4
    e.put(_compute(e, from_upper_half if e.type == "f64" and "ftz" in e.mods else exact))


@translates("ex2 lg2 sin cos tanh", "approx ftz", floats=True)
def curve(e: Emitter) -> None:
    def evaluate(a: Value) -> Value:
        return e.by_lane(curve_lanes, Curve[e.op.upper()], a.cast("fpext", "double")).as_float().cast("fptrunc", a.type)

    e.cost += 100
    e.put(_compute(e, evaluate))


@translates("abs neg", "ftz", floats=True)
def change_sign(e: Emitter) -> None:
    e.put(_compute(e, lambda a: -a if e.op == "neg" else a.apply("fabs")))


@translates("min max", "ftz NaN xorsign abs", floats=True)
def extreme(e: Emitter) -> None:
    def of_two(a: Value, b: Value) -> Value:
        # Equal numbers differ at most in the sign of zero, and -0 counts as the smaller.
        tied = a.as_bits().binary("or" if e.op == "min" else "and", b.as_bits()).as_float()
        chosen = a.test("oeq", b).choose(tied, a.test("olt" if e.op == "min" else "ogt", b).choose(a, b))
        if "NaN" in e.mods:
            return a.test("uno", b).choose(math.nan, chosen)
        return (b.is_nan() & ~a.is_nan()).choose(a, chosen)

    def of_all(*numbers: Value) -> Value:
        result, *others = (each.apply("fabs") if "abs" in e.mods else each for each in numbers)
        for other in others:
            result = of_two(result, other)
        if "xorsign" in e.mods:
            return result.apply("copysign", (numbers[0].as_bits() ^ numbers[1].as_bits()).as_float())
        return result

    e.put(_compute(e, of_all))


@translates("copysign")
def copy_sign(e: Emitter) -> None:
    sign, size = (e.get_bits(operand, e.type).as_float() for operand in e.operands[1:])
    e.put(size.apply("copysign", sign).as_bits())


@translates("testp", "finite infinite number notanumber normal subnormal")
def classify(e: Emitter) -> None:
    size = e.get(1).apply("fabs")
    finite = size.test("olt", math.inf)
    subnormal = flushed(size).test("one", size)
    classes = {
        "finite": finite,
        "infinite": size.test("oeq", math.inf),
        "number": ~size.is_nan(),
        "notanumber": size.is_nan(),
        "normal": finite & ~subnormal,
        "subnormal": subnormal,
    }
    e.put(classes[e.mods[0]])
