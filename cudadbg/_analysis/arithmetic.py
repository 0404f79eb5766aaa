"""PTX's integer instructions over arrays of bits, as far as addresses and guards need them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from cudadbg._analysis.dataflow import relation
from cudadbg._ptx.model import TYPE_BYTES, Instruction

Bits = NDArray[np.uint64]

COMPARE: dict[str, np.ufunc] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_PLAIN: dict[str, Callable[..., Bits]] = {
    "mov": np.asarray,
    "add": np.add,
    "sub": np.subtract,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "neg": np.negative,
}
_ORDERED: dict[str, Callable[..., NDArray[np.integer]]] = {
    "min": np.minimum,
    "max": np.maximum,
    "abs": np.abs,
    "rem": lambda a, b: np.fmod(a, np.where(b == 0, 1, b)),
    "div": lambda a, b: (a - np.fmod(a, divisor := np.where(b == 0, 1, b))) // divisor,
}
OPS = frozenset({*_PLAIN, *_ORDERED, "cvt", "mul", "mad", "shl", "shr", "bfe", "bfi", "setp", "selp"})


def width(kind: str) -> int:
    return 1 if kind == "pred" else 8 * TYPE_BYTES[kind]


def cut(bits: Bits, size: int) -> Bits:
    return bits if size >= 64 else bits & np.uint64((1 << size) - 1)


def as_number(bits: Bits, size: int, signed: bool) -> NDArray[np.integer]:
    if not signed:
        return cut(bits, size)
    return (bits << np.uint64(64 - size)).view(np.int64) >> np.int64(64 - size)


def compute(instruction: Instruction, sources: Sequence[Bits]) -> Bits | None:
    """None for what is not modelled."""
    op, mods, types = instruction.op, instruction.mods, instruction.types
    if (
        not types
        or "sat" in mods
        or (op not in ("mov", "selp") and any(kind[:2] == "bf" or kind[0] == "f" for kind in types))
    ):
        return None
    size, signed = width(types[-1]), types[-1][0] == "s"
    if size > 64:
        return None
    if op in _PLAIN:
        return cut(_PLAIN[op](*sources), size)
    if op == "selp":
        return cut(np.where(sources[2] != 0, sources[0], sources[1]), size)
    numbers = [as_number(each, size, signed) for each in sources]
    if op in _ORDERED:
        return cut(_ORDERED[op](*numbers).view(np.uint64), size)
    if op == "cvt":
        return cut(numbers[0].view(np.uint64), width(types[0]))
    if op == "setp":
        name = relation(instruction, True)
        return COMPARE[name](*numbers).astype(np.uint64) if name and len(sources) == 2 else None
    if op in ("mul", "mad"):
        if "hi" in mods and size == 64:
            return None
        product = numbers[0] * numbers[1]
        result = (product >> size if "hi" in mods else product).view(np.uint64)
        return cut(result + sources[2] if op == "mad" else result, 2 * size if "wide" in mods else size)
    return _shift(op, sources, numbers[0], size, signed)


def _shift(op: str, sources: Sequence[Bits], first: NDArray[np.integer], size: int, signed: bool) -> Bits | None:
    one = np.uint64(1)
    amounts = [np.minimum(cut(each, 32), np.uint64(63)) for each in sources]
    if op == "shl":
        return cut(sources[0] << amounts[1], size)
    if op == "shr":
        return cut((first >> amounts[1].astype(first.dtype)).view(np.uint64), size)
    if op == "bfi":
        field = np.asarray((one << amounts[3]) - one << amounts[2], np.uint64)
        return cut(np.asarray(sources[1] & ~field | sources[0] << amounts[2] & field, np.uint64), size)
    return None if signed else cut(sources[0], size) >> amounts[1] & (one << amounts[2]) - one
