"""Arithmetic that is done a lane at a time: small float formats, transcendental functions, division."""

from __future__ import annotations

from enum import IntEnum

from cudadbg._cpu.dsl.language import (
    as_double,
    cosine,
    divide_unsigned,
    double_bits,
    floor,
    hyperbolic_tangent,
    lanes,
    logarithm,
    native,
    nearest_even,
    power_of_two,
    set_rounding,
    sine,
    truncate,
)
from cudadbg._cpu.machine.records import Warp

# A format is `exponent bits << 8 | fraction bits`. A Rounding << 16 and the flags below may be added to it.
HALF = 5 << 8 | 10
BFLOAT = 8 << 8 | 7
TF32 = 8 << 8 | 10
E4M3 = 4 << 8 | 3
E5M2 = 5 << 8 | 2
FINITE = 1 << 24  # saturate at the largest finite value
FLUSH = 1 << 25  # subnormals are zero


class Rounding(IntEnum):
    RN = 0
    RZ = 1
    RM = 2
    RP = 3
    RNA = 4


class Curve(IntEnum):
    EX2 = 0
    LG2 = 1
    SIN = 2
    COS = 3
    TANH = 4


@native
def two_to(exponent: int) -> float:
    return as_double(exponent + 1023 << 52)


@native
def widen(bits: int, form: int) -> float:
    fraction_bits, exponent_bits = form & 0xFF, form >> 8 & 0xFF
    top, bias = (1 << exponent_bits) - 1, (1 << exponent_bits - 1) - 1
    fraction, exponent = bits & (1 << fraction_bits) - 1, bits >> fraction_bits & top
    # E4M3 has no infinity, and only its highest code is not a number.
    if exponent == top and (form & 0xFFFF != E4M3 or fraction == 7):
        size = as_double(0x7FF8 << 48 if fraction else 0x7FF0 << 48)
    elif exponent:
        size = float(fraction | 1 << fraction_bits) * two_to(exponent - bias - fraction_bits)
    else:
        size = float(fraction) * two_to(1 - bias - fraction_bits)
    return -size if bits >> fraction_bits + exponent_bits & 1 else size


@native
def narrow(value: float, form: int) -> int:
    fraction_bits, exponent_bits, rounding = form & 0xFF, form >> 8 & 0xFF, form >> 16 & 0xFF
    sign_bit = 1 << fraction_bits + exponent_bits
    if value != value:
        return sign_bit - 1
    negative, size_bits = double_bits(value) < 0, double_bits(value) & ~(1 << 63)
    infinity = sign_bit - 1 if form & 0xFFFF == E4M3 else sign_bit - (1 << fraction_bits)
    lowest = 2 - (1 << exponent_bits - 1)
    exponent = min(max((size_bits >> 52) - 1023, lowest), 512)
    scaled = min(as_double(size_bits) * two_to(fraction_bits - exponent), 65536.0)
    inward = rounding == Rounding.RZ or rounding == (Rounding.RP if negative else Rounding.RM)
    if rounding == Rounding.RN:
        whole = nearest_even(scaled)
    elif rounding == Rounding.RNA:
        whole = floor(scaled + 0.5)
    else:
        whole = floor(scaled) if inward else -floor(-scaled)
    bits = (exponent - lowest << fraction_bits) + truncate(whole)
    if bits >= infinity:
        bits = infinity - 1 if form & FINITE or (inward and size_bits != 0x7FF0 << 48) else infinity
    if form & FLUSH and bits < 1 << fraction_bits:
        bits = 0
    return bits | sign_bit if negative else bits


@native
def narrow_lanes(warp: Warp, mask: int, site: int, form: int) -> None:
    values = warp.machine.a
    for lane in lanes(mask):
        value = as_double(values[lane])
        # The usual formats get code of their own.
        values[lane] = narrow(value, HALF) if form == HALF else narrow(value, form)


@native
def widen_lanes(warp: Warp, mask: int, site: int, form: int) -> None:
    values = warp.machine.a
    for lane in lanes(mask):
        values[lane] = double_bits(widen(values[lane], form))


@native
def curve_lanes(warp: Warp, mask: int, site: int, curve: int) -> None:
    values = warp.machine.a
    for lane in lanes(mask):
        x = as_double(values[lane])
        if curve == Curve.EX2:
            y = power_of_two(x)
        elif curve == Curve.LG2:
            y = logarithm(x)
        elif curve == Curve.SIN:
            y = sine(x)
        else:
            y = cosine(x) if curve == Curve.COS else hyperbolic_tangent(x)
        values[lane] = double_bits(y)


@native
def round_toward(direction: int) -> None:
    set_rounding(direction)


@native
def divide_lanes(warp: Warp, mask: int, site: int, signed: int) -> None:
    machine = warp.machine
    for lane in lanes(mask):
        a, b = machine.a[lane], machine.b[lane]
        if b and signed:
            machine.a[lane] = -a if b == -1 else a // b
        elif b:
            machine.a[lane] = divide_unsigned(a, b)


@native
def find_set_bit(warp: Warp, mask: int, site: int, mode: int) -> None:
    """`fns`: takes the bits, where to start, and which set bit from there is wanted."""
    machine = warp.machine
    for lane in lanes(mask):
        bits, at, count = machine.a[lane], machine.b[lane], machine.c[lane] << 32 >> 32
        step, left, found = (1 if count > 0 else -1), max(count, -count), -1
        if count == 0 and at < 32 and bits >> at & 1:
            found = at
        while left and at >= 0 and at < 32:
            left -= bits >> at & 1
            if not left:
                found = at
            at += step
        machine.a[lane] = found
