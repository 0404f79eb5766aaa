"""Evaluates a term for the lanes of a warp at once, so that a condition costs little beside the code that it is on."""

from __future__ import annotations

from typing import Annotated

from cudadbg._cpu.dsl.language import (
    Longs,
    Record,
    Words,
    as_double,
    as_single,
    below,
    divide_unsigned,
    double_bits,
    lanes,
    native,
    single_bits,
    truncate,
)
from cudadbg._cpu.machine.memory import TENTATIVE, locate, peek
from cudadbg._cpu.machine.numbers import narrow, widen
from cudadbg._cpu.machine.records import ALL_LANES, LOCAL_WINDOW, Space, Warp
from cudadbg._symbols.terms import SINGLE, Op, Term

DEPTH = 256  # more than the longest expression needs


class Stack(Record):
    doubts: Annotated[Longs, DEPTH]  # the lanes in which a level has no value
    values: Annotated[Longs, 32 * DEPTH]


def formula(term: Term) -> list[int]:
    """The number of steps, and then each one's operation and value, in postfix order."""
    steps, left = [], [term]
    while left:
        each = left.pop()
        steps += [(each.value + 2**63) % 2**64 - 2**63, each.op]
        left += each.operands
    return [len(steps) // 2, *reversed(steps)]


@native
def special_value(warp: Warp, which: int) -> int:
    block = warp.block
    if which < 6:
        return block.x if which == 3 else block.y if which == 4 else block.z
    return warp.grid.block_size[which - 6] if which < 9 else warp.grid.size[which - 9]


@native
def push_leaf(warp: Warp, frame: int, op: int, value: int, top: Longs) -> int:
    """Returns the lanes that have no value."""
    registers = warp.registers + (frame & 0xFFFFFFFF)
    if op == Op.LONG:
        longs = Longs(registers + (value & 0xFFFFFFFF))
        for lane in range(32):
            top[lane] = longs[lane]
    elif op == Op.WORD or (op == Op.SPECIAL and value < 3):
        words = Words(registers + (value & 0xFFFFFFFF) if op == Op.WORD else warp.thread_ids + 128 * value)
        for lane in range(32):
            top[lane] = words[lane]
    else:
        same = value + LOCAL_WINDOW + (frame >> 32) if op == Op.LOCAL else value
        same = special_value(warp, value) if op == Op.SPECIAL else same
        for lane in range(32):
            top[lane] = same
    if op == Op.WORD or op == Op.LONG:  # noqa: SIM109
        return ~Words(registers + (value >> 32))[0]
    return ALL_LANES if op == Op.UNKNOWN else 0


@native
def converted(op: int, value: int, a: int) -> int:
    if op == Op.WIDEN:
        return double_bits(as_single(a) if value == SINGLE else widen(a & 0xFFFF, value))
    if op == Op.NARROW:
        return single_bits(as_double(a)) if value == SINGLE else narrow(as_double(a), value)
    if op == Op.FLOAT:
        return double_bits(float(a) if value or a >= 0 else 2.0 * float(a >> 1 & ~(1 << 63) | a & 1))
    return truncate(as_double(a))


@native
def apply_unary(warp: Warp, mask: int, op: int, value: int, top: Longs) -> int:
    doubts, spare = 0, 64 - value
    if op == Op.SIGNED:
        for lane in range(32):
            top[lane] = top[lane] << spare >> spare
    elif op == Op.UNSIGNED:
        for lane in range(32):
            top[lane] &= (1 << value - 1 << 1) - 1
    elif op == Op.LOAD:
        for lane in lanes(mask):
            at = locate(warp, lane, 0, top[lane], value << 8 | TENTATIVE | Space.GENERIC)
            doubts |= (at == warp.machine.nowhere.address or value & value - 1) << lane
            top[lane] = peek(at, value)
    else:
        for lane in range(32):
            top[lane] = converted(op, value, top[lane])
    return doubts


@native
def combined(op: int, is_signed: int, a: int, b: int) -> int:
    if op >= Op.FLOAT_ADD:
        x, y = as_double(a), as_double(b)
        if op >= Op.FLOAT_EQUAL:
            return x == y if op == Op.FLOAT_EQUAL else x < y if op == Op.FLOAT_LESS else x <= y
        if op <= Op.FLOAT_SUBTRACT:
            return double_bits(x + y if op == Op.FLOAT_ADD else x - y)
        return double_bits(x * y if op == Op.FLOAT_MULTIPLY else x / y)
    if op == Op.SHIFT_LEFT:
        return a << b if below(b, 64) else 0
    if op == Op.SHIFT_RIGHT:
        if is_signed:
            return a >> (b if below(b, 64) else 63)
        return divide_unsigned(a, 1 << b) if below(b, 64) else 0
    if not b:
        return 0
    quotient = (-a if b == -1 else a // b) if is_signed else divide_unsigned(a, b)
    return quotient if op == Op.DIVIDE else a - quotient * b


@native
def apply_binary(op: int, value: int, a: Longs, b: Longs) -> int:
    """The commonest have loops of their own, which become vector code."""
    doubts, flip = 0, 0 if value else 1 << 63
    if op == Op.EQUAL:
        for lane in range(32):
            a[lane] = a[lane] == b[lane]
    elif op == Op.LESS:
        for lane in range(32):
            a[lane] = a[lane] ^ flip < b[lane] ^ flip
    elif op <= Op.SUBTRACT:
        for lane in range(32):
            a[lane] += b[lane] if op == Op.ADD else -b[lane]
    elif op == Op.MULTIPLY:
        for lane in range(32):
            a[lane] *= b[lane]
    elif op <= Op.XOR:
        for lane in range(32):
            x, y = a[lane], b[lane]
            a[lane] = x & y if op == Op.AND else x | y if op == Op.OR else x ^ y
    else:
        for lane in range(32):
            doubts |= (op <= Op.REMAINDER and not b[lane]) << lane
            a[lane] = combined(op, value, a[lane], b[lane])
    return doubts


@native
def true_lanes(values: Longs) -> int:
    found = 0
    for lane in range(32):
        found |= (values[lane] != 0) << lane
    return found


@native
def run_formula(stack: Stack, code: Longs, warp: Warp, frame: int, mask: int) -> int:
    """Leaves the result at the bottom of the stack. Returns the lanes that have none."""
    doubts, level = stack.doubts, -1
    for step in range(code[0]):
        op, value = code[2 * step + 1], code[2 * step + 2]
        level += 1 if op <= Op.UNKNOWN else 0 if op < Op.ADD else -1 if op < Op.CHOOSE else -2
        top = Longs(stack.values.address + 256 * level)
        if op <= Op.UNKNOWN:
            doubts[level] = push_leaf(warp, frame, op, value, top)
        elif op < Op.ADD:
            doubts[level] |= apply_unary(warp, mask & ~doubts[level], op, value, top)
        elif op < Op.CHOOSE:
            doubts[level] |= doubts[level + 1] | apply_binary(op, value, top, Longs(top.address + 256))
        else:
            chosen = true_lanes(top)
            doubts[level] |= doubts[level + 1] & chosen | doubts[level + 2] & ~chosen
            for lane in range(32):
                yes, no = top[32 + lane], top[64 + lane]
                top[lane] = yes if top[lane] else no
    return doubts[0] & mask
