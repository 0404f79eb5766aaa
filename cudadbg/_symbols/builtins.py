"""The names that an expression may use whether or not the program does."""

from __future__ import annotations

import re

from cudadbg._symbols.operands import BOOL, DOUBLE, FLOAT, INT, LONG, UNSIGNED, Operand
from cudadbg._symbols.terms import Op, Term, constant
from cudadbg._symbols.types import Base, Member, Opaque, Struct, Type

SPECIALS = ("threadIdx", "blockIdx", "blockDim", "gridDim")
TYPE_WORDS = frozenset({"signed", "unsigned", "char", "short", "int", "long", "float", "double", "bool", "void"})
_CONSTANTS = {"warpSize": (INT, 32), "true": (BOOL, 1), "false": (BOOL, 0), "nullptr": (LONG, 0), "NULL": (LONG, 0)}
_SMALL_FLOATS = {"half": "__half", "bfloat16": "__nv_bfloat16"}
_VECTOR = re.compile(r"(u?)(char|short|int|long|longlong|float|double)([1-4])")


def builtin_value(name: str) -> Operand | None:
    if name in SPECIALS:
        first = 3 * SPECIALS.index(name)
        axes = {axis: Operand(UNSIGNED, number=Term(Op.SPECIAL, first + at)) for at, axis in enumerate("xyz")}
        return Operand(_vector("dim3" if name.endswith("Dim") else "uint3", UNSIGNED, 3), members=axes)
    return Operand(_CONSTANTS[name][0], number=constant(_CONSTANTS[name][1])) if name in _CONSTANTS else None


def spelled_type(words: list[str]) -> Type:
    """Such as `unsigned long long`."""
    for name, type_ in (("float", FLOAT), ("double", DOUBLE), ("bool", BOOL), ("void", Opaque("void"))):
        if name in words:
            return type_
    size = next((size for name, size in (("char", 1), ("short", 2), ("long", 8)) if name in words), 4)
    return Base(" ".join(words), size, "uint" if "unsigned" in words else "int")


def builtin_type(name: str) -> Type | None:
    if small := re.fullmatch(r"(?:__)?(?:nv_)?(half|bfloat16)(2?)", name):
        scalar = Struct(_SMALL_FLOATS[small[1]], 2, False, tuple)
        return _vector(name, scalar, 2) if small[2] else scalar
    if fixed := re.fullmatch(r"(u?)int(8|16|32|64)_t", name):
        return Base(name, int(fixed[2]) // 8, "uint" if fixed[1] else "int")
    if vector := _VECTOR.fullmatch(name):
        words = ["unsigned"] * len(vector[1]) + vector[2].replace("longlong", "long long").split()
        return _vector(name, spelled_type(words), int(vector[3]))
    return Base(name, 8, "uint") if name in ("size_t", "uintptr_t") else None


def _vector(name: str, scalar: Type, count: int) -> Struct:
    size = scalar.size or 0
    return Struct(
        name, count * size, False, lambda: tuple(Member("xyzw"[at], scalar, at * size) for at in range(count))
    )
