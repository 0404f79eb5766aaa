"""Logic, shifts and bit fields."""

from __future__ import annotations

from functools import reduce

from cudadbg._cpu.machine.numbers import find_set_bit
from cudadbg._cpu.translate.emitter import Emitter, Unsupported, translates
from cudadbg._cpu.translate.ir import Value
from cudadbg._ptx.model import Imm

# The selector that each mode of `prmt` stands for, by the low two bits of its operand.
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _shifted_left(value: Value, count: Value) -> Value:
    """PTX allows any count, and LLVM only those below the width."""
    return count.test("ult", value.bits).choose(value << (count & value.bits - 1).resize(value.bits), 0)


def _shifted_right(value: Value, count: Value, signed: bool) -> Value:
    shifted = value.shift_right(count.minimum(value.bits - 1).resize(value.bits), signed)
    return shifted if signed else count.test("ult", value.bits).choose(shifted, 0)


def _low_bits(like: Value, count: Value) -> Value:
    return ~_shifted_left(like.like(-1), count)


@translates("and or xor")
def logic(e: Emitter) -> None:
    e.put(e.get(1).binary(e.op, e.get(2)))


@translates("not cnot")
def negation(e: Emitter) -> None:
    a = e.get(1)
    e.put(~a if e.op == "not" else a.test("eq", 0).resize(a.bits))


@translates("lop3", "or and")
def any_logic(e: Emitter) -> None:
    a, b, c, truth = e.get(1), e.get(2), e.get(3), e.operands[4]
    if not isinstance(truth, Imm):
        raise Unsupported
    result = a.like(0)
    for row in range(8):
        if truth.value >> row & 1:
            result |= (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
    combine = e.modifier("or and")
    e.put_all([result, result.test("ne", 0).binary(combine, e.get(5, "pred"))] if combine else [result])


@translates("shl shr")
def shift(e: Emitter) -> None:
    value, count, literal = e.get(1), e.get(2, "u32"), e.operands[2]
    if isinstance(literal, Imm) and 0 <= literal.value < value.bits:
        e.put(value << literal.value if e.op == "shl" else value.shift_right(literal.value, e.signed))
    else:
        e.put(_shifted_left(value, count) if e.op == "shl" else _shifted_right(value, count, e.signed))


@translates("shf", "l r clamp wrap")
def funnel_shift(e: Emitter) -> None:
    low, high, count = e.sources()
    result = high.apply("fshl" if "l" in e.mods else "fshr", low, count)
    e.put(count.test("ult", 32).choose(result, low if "l" in e.mods else high) if "clamp" in e.mods else result)


@translates("popc")
def population(e: Emitter) -> None:
    e.put(e.get(1).apply("ctpop").resize(32))


@translates("clz")
def leading_zeros(e: Emitter) -> None:
    e.put(e.get(1).apply("ctlz", flag=True).resize(32))


@translates("brev")
def reverse(e: Emitter) -> None:
    e.put(e.get(1).apply("bitreverse"))


@translates("bfind", "shiftamt")
def highest_bit(e: Emitter) -> None:
    a = e.get(1)
    if e.signed:
        a ^= a.shift_right(a.bits - 1, signed=True)
    zeros = a.apply("ctlz", flag=True).resize(32)
    e.put(a.test("eq", 0).choose(-1, zeros if "shiftamt" in e.mods else a.bits - 1 - zeros))


@translates("fns")
def nth_set_bit(e: Emitter) -> None:
    e.put(e.by_lane(find_set_bit, 0, *e.sources()).resize(32))


@translates("bfe")
def extract(e: Emitter) -> None:
    a, start, length = e.get(1), e.get(2, "u32") & 0xFF, e.get(3, "u32") & 0xFF
    keep = _low_bits(a, length)
    result = _shifted_right(a, start, e.signed) & keep
    if e.signed:
        negative = (_shifted_right(a, start + length - 1, True) & 1).test("ne", 0) & length.test("ne", 0)
        result = negative.choose(result | ~keep, result)
    e.put(result)


@translates("bfi")
def insert(e: Emitter) -> None:
    a, b, start, length = e.get(1), e.get(2), e.get(3, "u32") & 0xFF, e.get(4, "u32") & 0xFF
    place = _shifted_left(_low_bits(a, length), start)
    e.put(_shifted_left(a, start) & place | b & ~place)


@translates("bmsk", "clamp wrap")
def bit_mask(e: Emitter) -> None:
    start, length = (each & 31 if "wrap" in e.mods else each for each in e.sources())
    e.put(_shifted_left(_low_bits(start, length), start))


@translates("szext", "clamp wrap")
def extend(e: Emitter) -> None:
    a, length = e.sources()
    spare = 32 - (length & 31 if "wrap" in e.mods else length.minimum(32))
    e.put(_shifted_right(_shifted_left(a, spare), spare, e.signed))


@translates("prmt", " ".join(_PERMUTATIONS))
def permute(e: Emitter) -> None:
    low, high, selector = e.sources()
    if mode := e.modifier(" ".join(_PERMUTATIONS)):
        table = sum(each << 16 * index for index, each in enumerate(_PERMUTATIONS[mode]))
        selector = (e.constant(table, "i64") >> ((selector & 3) << 4).resize(64)).resize(32)
    parts = []
    for index in range(4):
        choice = selector >> 4 * index
        byte = (choice & 4).test("ne", 0).choose(high, low) >> ((choice & 3) << 3)
        parts.append(((choice & 8).test("ne", 0).choose(byte.field(7, 1, signed=True), byte) & 0xFF) << 8 * index)
    e.put(reduce(Value.__or__, parts))
