"""Integer arithmetic."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from cudadbg._cpu.layout.frames import CARRY
from cudadbg._cpu.machine.numbers import divide_lanes
from cudadbg._cpu.translate.emitter import Emitter, Unsupported, translates
from cudadbg._cpu.translate.ir import Value

_PAIRS = "s16x2 u16x2"
_RELATIONS = "eq ne lt le gt ge"


def _pairwise(e: Emitter, operation: Callable[[Value, Value, bool], Value]) -> None:
    if not (packed := e.modifier(_PAIRS)):
        e.put(operation(e.get(1), e.get(2), e.signed))
        return
    a, b = e.sources("b32")
    low, high = (operation((a >> at).resize(16), (b >> at).resize(16), packed[0] == "s").resize(32) for at in (0, 16))
    e.put(low | high << 16)


def _sum_with_carry(e: Emitter, a: Value, b: Value) -> Value:
    subtracts = e.op in ("sub", "subc")
    total = a - b if subtracts else a + b
    carry = a.test("ult", b) if subtracts else total.test("ult", a)
    if e.op in ("addc", "subc", "madc"):
        # After a subtraction the flag holds the carry of `a + ~b + 1`, which is the opposite of the borrow.
        incoming = ~e.read(CARRY) if subtracts else e.read(CARRY)
        carry |= incoming & total.test("eq", 0 if subtracts else -1)
        total = total - incoming.resize(a.bits) if subtracts else total + incoming.resize(a.bits)
    if "cc" in e.mods:
        e.write(CARRY, ~carry if subtracts else carry)
    return total


@translates("add sub addc subc", f"sat cc {_PAIRS}", floats=False)
def add(e: Emitter) -> None:
    if "cc" in e.mods or e.op in ("addc", "subc"):
        e.put(_sum_with_carry(e, e.get(1), e.get(2)))
    elif "sat" in e.mods:
        e.put(e.get(1).apply(f"s{e.op}.sat", e.get(2)))
    else:
        _pairwise(e, lambda a, b, _: a.binary(e.op, b))


def _upper_product(a: Value, b: Value, signed: bool) -> Value:
    if a.bits < 64:
        return (a.resize(2 * a.bits, signed) * b.resize(2 * a.bits, signed) >> a.bits).resize(a.bits)
    (a_low, a_high), (b_low, b_high) = ((each & 0xFFFFFFFF, each >> 32) for each in (a, b))
    first = a_high * b_low + (a_low * b_low >> 32)
    second = a_low * b_high + (first & 0xFFFFFFFF)
    upper = a_high * b_high + (first >> 32) + (second >> 32)
    return upper - (a.shift_right(63, True) & b) - (b.shift_right(63, True) & a) if signed else upper


@translates("mul mad madc mul24 mad24", "lo hi wide sat cc", floats=False)
def multiply(e: Emitter) -> None:
    a, b = e.get(1), e.get(2)
    if e.op.endswith("24"):
        whole = a.field(0, 24, e.signed).resize(64, e.signed) * b.field(0, 24, e.signed).resize(64, e.signed)
        product = (whole >> (16 if "hi" in e.mods else 0)).resize(32)
    elif "wide" in e.mods:
        product = a.resize(2 * a.bits, e.signed) * b.resize(2 * a.bits, e.signed)
    else:
        product = _upper_product(a, b, e.signed) if "hi" in e.mods else a * b
    if e.op.startswith("mul"):
        e.put(product)
        return
    addend = e.get(3, f"b{product.bits}")
    if "cc" in e.mods or e.op == "madc":
        e.put(_sum_with_carry(e, product, addend))
    else:
        e.put(product.apply("sadd.sat", addend) if "sat" in e.mods else product + addend)


@translates("div rem", floats=False)
def divide(e: Emitter) -> None:
    a, b = e.sources()
    by_zero = b.test("eq", 0)
    if a.bits == 64:
        quotient = e.by_lane(divide_lanes, e.signed, a, b)
    else:
        # Exact in doubles, which unlike integers can be divided a vector at a time.
        size_a, size_b = (each.apply("abs", flag=True) if e.signed else each for each in (a, b))
        ratio = size_a.resize(32).cast("uitofp", "double") / size_b.maximum(1).resize(32).cast("uitofp", "double")
        quotient = ratio.cast("fptoui", "i32").resize(a.bits)
        if e.signed:
            quotient = (a ^ b).test("slt", 0).choose(-quotient, quotient)
        e.cost += 8
    e.put(by_zero.choose(-1, quotient if e.op == "div" else a - quotient * b))


@translates("abs neg", floats=False)
def change_sign(e: Emitter) -> None:
    e.put(-e.get(1) if e.op == "neg" else e.get(1).apply("abs", flag=True))


@translates("min max", f"relu {_PAIRS}", floats=False)
def extreme(e: Emitter) -> None:
    def pick(a: Value, b: Value, signed: bool) -> Value:
        chosen = a.minimum(b, signed) if e.op == "min" else a.maximum(b, signed)
        return chosen.maximum(0, signed=True) if "relu" in e.mods else chosen

    _pairwise(e, pick)


@translates("sad")
def absolute_difference(e: Emitter) -> None:
    a, b, c = e.sources()
    e.put(a.maximum(b, e.signed) - a.minimum(b, e.signed) + c)


@translates("dp4a dp2a", "lo hi")
def dot_product(e: Emitter) -> None:
    a, b, total = e.sources("b32")
    a_signed, b_signed = (kind == "s32" for kind in e.types)
    width, first = 8 if e.op == "dp4a" else 16, 2 if "hi" in e.mods else 0
    for index in range(32 // width):
        total += a.field(index * width, width, a_signed) * b.field((first + index) * 8, 8, b_signed)
    e.put(total)


def _video_operation(e: Emitter, a: Value, b: Value) -> Value:
    name = e.op.rstrip("24")[1:]
    if name == "set":
        relation = e.modifier(_RELATIONS)
        return a.test(relation if relation in ("eq", "ne") else f"s{relation}", b).resize(a.bits)
    if name in ("shl", "shr"):
        count = b & 31 if "wrap" in e.mods else b.minimum(32)
        return a << count if name == "shl" else a.shift_right(count, signed=True)
    if name == "avrg":
        return (a + b + (a + b).test("sge", 0).resize(a.bits)).shift_right(1, signed=True)
    if name in ("min", "max"):
        return a.apply(f"s{name}", b)
    return (a - b).apply("abs", flag=True) if name == "absdiff" else a.binary(name, b)


def _saturated(e: Emitter, value: Value, bits: int) -> Value:
    if "sat" not in e.mods:
        return value
    return (
        value.clamp(-(1 << bits - 1), (1 << bits - 1) - 1) if e.types[0] == "s32" else value.clamp(0, (1 << bits) - 1)
    )


@translates("vadd vsub vabsdiff vmin vmax vshl vshr vset", f"sat add min max clamp wrap {_RELATIONS}")
def video(e: Emitter) -> None:
    a, b = (e.get(index + 1, "b32").resize(64, kind == "s32") for index, kind in enumerate(e.types[-2:]))
    result = _saturated(e, _video_operation(e, a, b), 32)
    if second := e.modifier("add min max"):
        signed = e.types[0] == "s32" and e.op != "vset"
        result, c = result.field(0, 32, signed), e.get(3, "b32").resize(64, signed)
        result = result + c if second == "add" else result.apply(f"s{second}", c)
    elif len(e.operands) > 3:
        raise Unsupported
    e.put(result.resize(32))


@translates(
    " ".join(f"v{name}{count}" for name in ("add", "sub", "avrg", "absdiff", "min", "max", "set") for count in "24"),
    f"sat add {_RELATIONS}",
)
def packed_video(e: Emitter) -> None:
    a, b, c = e.sources("b32")
    bits = 32 // int(e.op[-1])
    a_signed, b_signed = (kind == "s32" for kind in e.types[-2:])
    parts = {
        at: _saturated(e, _video_operation(e, a.field(at, bits, a_signed), b.field(at, bits, b_signed)), bits)
        for at in range(0, 32, bits)
    }
    if "add" in e.mods:
        e.put(sum(parts.values(), c))
    else:
        e.put(reduce(Value.__or__, (part.field(0, bits) << at for at, part in parts.items())))
