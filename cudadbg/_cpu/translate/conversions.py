"""`cvt`, and `mov` with its packing and unpacking."""

from __future__ import annotations

from cudadbg._cpu.translate.emitter import Emitter, Unsupported, bits_of, translates
from cudadbg._cpu.translate.formats import (
    ROUNDINGS,
    elements,
    flushed,
    narrowed,
    packed,
    rounded,
    saturated,
    sticky_sum,
    widened,
)
from cudadbg._cpu.translate.ir import Value
from cudadbg._ptx.model import TYPE_BYTES

_TO_INTEGRAL = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_BYTE_PAIRS = ("e4m3x2", "e5m2x2")
_NARROW_INTEGERS = ("u4", "s4", "u2", "s2")


@translates("mov", "v2 v4")
def move(e: Emitter) -> None:
    targets, sources = e.items(0), e.items(1)
    if len(targets) == len(sources):
        e.put_all([e.get_bits(each, "b64" if e.type == "b128" else e.type) for each in sources])
        return
    to_bits, from_bits = bits_of(e.type) // len(targets), bits_of(e.type) // len(sources)
    values = [e.get_bits(each, f"b{from_bits}") for each in sources]
    if to_bits < from_bits:
        e.put_all([(value >> at).resize(to_bits) for value in values for at in range(0, from_bits, to_bits)])
    else:
        wide, count = [value.resize(to_bits) for value in values], to_bits // from_bits
        e.put_all([packed(wide[first : first + count], from_bits) for first in range(0, len(wide), count)])


@translates(
    "cvt", " ".join([ROUNDINGS, "rna ftz sat relu satfinite pack", *_TO_INTEGRAL, *_BYTE_PAIRS, *_NARROW_INTEGERS])
)
def convert(e: Emitter) -> None:
    to, source, *_ = (mod for mod in e.mods if mod in TYPE_BYTES or mod in _BYTE_PAIRS or mod in _NARROW_INTEGERS)
    if "pack" in e.mods:
        _pack_integers(e, to)
    elif _is_integer(source) and _is_integer(to):
        value = e.get(1, source)
        if "sat" in e.mods:
            value = _clamped(value.resize(64, source[0] == "s"), source, to)
        e.put(value.resize(bits_of(to), source[0] == "s"), signed=to[0] == "s")
    elif _is_integer(source):
        e.put(_float_result(e, [_from_integer(e, e.get(1, source), source[0] == "s", to)], to))
    elif _is_integer(to):
        e.put(_to_integer(_floats(e, source)[0], source, to), signed=to[0] == "s")
    else:
        e.put(_with_nans(e, _float_result(e, _floats(e, source), to), source, to))


def _with_nans(e: Emitter, result: Value, source: str, to: str) -> Value:
    """Most conversions give one and the same NaN. These keep what they can of the operand's."""
    if to == "f32" and source in ("f64", "bf16"):
        return result.as_bits()
    if source == "f64" and to in ("f16", "bf16") and "sat" not in e.mods:
        bits, quiet = e.get(1, "b64"), 0x7E00 if to == "f16" else 0x7FC0
        kept = bits >> 48 & 0x8000 | bits >> (42 if to == "f16" else 45) & 0x7FFF | quiet
        return e.get(1, "f64").is_nan().choose(kept.resize(32), result)
    if "rna" in e.mods:
        return e.get(1, "f32").is_nan().choose(e.get(1, "b32") & -1 << 13, result)
    return result


def _is_integer(kind: str) -> bool:
    return kind[0] in "us"


def _range(kind: str) -> tuple[int, int]:
    bits = int(kind[1:])
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if kind[0] == "s" else (0, (1 << bits) - 1)


def _clamped(value: Value, source: str, to: str) -> Value:
    (low, high), (lowest, highest) = _range(to), _range(source)
    value = value.maximum(low, signed=True) if low > lowest else value
    return value.minimum(high, source[0] == "s") if high < highest else value


def _pack_integers(e: Emitter, to: str) -> None:
    bits = int(to[1:])
    high, low = (e.get(index, "s32").clamp(*_range(to)).field(0, bits) for index in (1, 2))
    e.put(packed([low, high] if bits == 16 else [low, high, e.get(3, "b32")], bits))


def _floats(e: Emitter, source: str) -> list[Value]:
    """Lowest first."""
    if source in _BYTE_PAIRS:
        return [widened(e, e.get(1, "b16").field(at, 8), source[:4]) for at in (0, 8)]
    if source in ("f16", "bf16"):
        values = [widened(e, e.get(1, source), source)]
    else:
        values = [each for index in range(len(e.operands) - 1, 0, -1) for each in elements(e, index, source)]
        if source == "f32" and "f64" in e.mods and "ftz" not in e.mods:  # a double keeps the sign and payload of a NaN
            values = [e.get_bits(e.operands[1], source).as_float()]
    if integral := e.modifier(" ".join(_TO_INTEGRAL)):
        return [value.apply(_TO_INTEGRAL[integral]) for value in values]
    return values


def _from_integer(e: Emitter, value: Value, signed: bool, to: str) -> Value:
    rounding = e.modifier(ROUNDINGS)
    if rounding == "rn" and to in ("f32", "f64"):
        return value.cast("sitofp" if signed else "uitofp", "float" if to == "f32" else "double")
    if value.bits < 64:
        return value.cast("sitofp" if signed else "uitofp", "double")
    high = (value >> 32).resize(32).cast("sitofp" if signed else "uitofp", "double") * 2.0**32
    low = value.resize(32).cast("uitofp", "double")
    return rounded(e, rounding, Value.__add__, high, low) if to == "f64" else sticky_sum(high, low)


def _to_integer(value: Value, source: str, to: str) -> Value:
    (low, high), bits = _range(to), bits_of(to)
    too_low, too_high = value.test("ult", low), value.test("oge", high + 1)
    safe = (too_low | too_high).choose(0, value)
    whole = safe.cast("fptoui" if to in ("u32", "u64") else "fptosi", f"i{max(bits, 32)}").resize(bits)
    of_nan = 1 << bits - 1 if source == "f64" or bits == 64 else 0
    return value.is_nan().choose(of_nan, too_low.choose(low, too_high.choose(high, whole)))


def _float_result(e: Emitter, values: list[Value], to: str) -> Value:
    if "sat" in e.mods:
        values = [saturated(value) for value in values]
    if "relu" in e.mods:
        values = [value.test("ole", 0).choose(0, value) for value in values]
    rounding = e.modifier(f"{ROUNDINGS} rna", "rn")
    if to == "f64":
        return values[0].cast("fpext", "double")
    if to == "f32":
        single = values[0]
        if single.type == "double":
            single = rounded(e, rounding, lambda value: value.cast("fptrunc", "float"), single)
        return flushed(single) if "ftz" in e.mods else single
    if len(values) != (2 if to.endswith("x2") else 1):
        raise Unsupported
    parts = [narrowed(e, value, to.removesuffix("x2"), rounding) for value in values]
    return parts[0] << 13 if to == "tf32" else packed(parts, 8 if to in _BYTE_PAIRS else 16)
