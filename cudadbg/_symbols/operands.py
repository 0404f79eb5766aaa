"""C's operators and conversions, on typed values that have yet to be evaluated."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from cudadbg._errors import UsageError
from cudadbg._symbols import layout
from cudadbg._symbols.terms import BFLOAT, HALF, SINGLE, Op, Term, apply, constant
from cudadbg._symbols.types import Array, Base, Member, Opaque, Pointer, Struct, Type, bare

BOOL, FLOAT, DOUBLE = Base("bool", 1, "bool"), Base("float", 4, "float"), Base("double", 8, "float")
INT, UNSIGNED = Base("int", 4, "int"), Base("unsigned int", 4, "uint")
LONG, UNSIGNED_LONG = Base("long", 8, "int"), Base("unsigned long", 8, "uint")
CHAR = Base("char", 1, "int")
_FORMS = {"float32": SINGLE, "float16": HALF, "bfloat16": BFLOAT}
_INTEGER_OPS = {
    **{"+": Op.ADD, "-": Op.SUBTRACT, "*": Op.MULTIPLY, "/": Op.DIVIDE, "%": Op.REMAINDER},
    **{"&": Op.AND, "|": Op.OR, "^": Op.XOR, "<<": Op.SHIFT_LEFT, ">>": Op.SHIFT_RIGHT},
}
_FLOAT_OPS = {"+": Op.FLOAT_ADD, "-": Op.FLOAT_SUBTRACT, "*": Op.FLOAT_MULTIPLY, "/": Op.FLOAT_DIVIDE}
_ZERO, _ONE = constant(0), constant(1)


@dataclass(frozen=True)
class Operand:
    """It has one of an address, a number or members."""

    type: Type
    address: Term | None = None
    number: Term | None = None
    members: Mapping[str, Operand] | None = None


def kind_of(type_: Type) -> str | None:
    """The NumPy name of the number that it is."""
    kind = layout.scalar_of(type_)
    return None if kind and kind.startswith("complex") else kind


def from_bits(type_: Type, bits: Term) -> Operand:
    """A variable that is in a register, or was."""
    kind = kind_of(type_)
    if not kind:
        return Operand(type_, Term(Op.UNKNOWN, name=f"this {type_}", why="optimized out"))
    return through_reference(Operand(type_, number=_decoded(kind, bits)))


def through_reference(operand: Operand) -> Operand:
    found = bare(operand.type)
    return Operand(found.target, number_of(operand)) if isinstance(found, Pointer) and found.is_reference else operand


def number_of(operand: Operand) -> Term:
    if operand.number:
        return operand.number
    kind = kind_of(operand.type)
    if not kind or not operand.address:
        raise UsageError(f"A value of type {operand.type} is not a number.")
    return _decoded(kind, apply(Op.LOAD, operand.address, value=operand.type.size or 0))


def _decoded(kind: str, bits: Term) -> Term:
    if kind in _FORMS:
        return apply(Op.WIDEN, bits, value=_FORMS[kind])
    return _wrapped(kind, bits)


def _wrapped(kind: str, number: Term) -> Term:
    bits = _bits(kind)
    return number if bits == 64 else apply(Op.SIGNED if kind.startswith("int") else Op.UNSIGNED, number, value=bits)


def _bits(kind: str) -> int:
    return int(re.sub(r"\D", "", kind) or 8)


def _is_float(type_: Type) -> bool:
    return "float" in (kind_of(type_) or "")


def decayed(operand: Operand) -> Operand:
    found = bare(operand.type)
    return Operand(Pointer(found.element), number=operand.address) if isinstance(found, Array) else operand


def truth(operand: Operand) -> Term:
    return apply(Op.XOR, _is_zero(operand), _ONE)


def _is_zero(operand: Operand) -> Term:
    return apply(Op.FLOAT_EQUAL if _is_float(operand.type) else Op.EQUAL, number_of(decayed(operand)), _ZERO)


def cast(operand: Operand, to: Type) -> Operand:
    operand, kind = decayed(operand), kind_of(to)
    if not kind:
        raise UsageError(f"Cannot cast to {to}.")
    number, source = number_of(operand), kind_of(operand.type) or ""
    if kind == source:
        return Operand(to, number=number)
    if kind == "bool":
        return Operand(to, number=truth(operand))
    if "float" not in kind:
        return Operand(to, number=_wrapped(kind, apply(Op.TRUNCATE, number) if "float" in source else number))
    if "float" not in source:
        number = apply(Op.FLOAT, number, value=source != "uint64")
    return Operand(to, number=_rounded(kind, number))


def _rounded(kind: str, number: Term) -> Term:
    return _decoded(kind, apply(Op.NARROW, number, value=_FORMS[kind])) if kind in _FORMS else number


def _common(*operands: Operand) -> Base:
    """By the usual arithmetic conversions."""
    kinds = {kind_of(each.type) or "" for each in operands}
    if any("float" in each for each in kinds):
        return DOUBLE if "float64" in kinds else FLOAT
    ranked = {"uint64": UNSIGNED_LONG, "int64": LONG, "uint32": UNSIGNED}
    return next((type_ for kind, type_ in ranked.items() if kind in kinds), INT)


def unary(symbol: str, operand: Operand) -> Operand:
    if symbol == "&":
        if not operand.address:
            raise UsageError("Cannot take the address of a value that is not in memory.")
        return Operand(Pointer(operand.type), number=operand.address)
    if symbol == "*":
        found = bare((operand := decayed(operand)).type)
        if not isinstance(found, Pointer) or isinstance(bare(found.target), Opaque):
            raise UsageError(f"Cannot take the contents of a value of type {operand.type}.")
        return Operand(found.target, number_of(operand))
    if symbol == "!":
        return Operand(BOOL, number=_is_zero(operand))
    if symbol == "+":
        return cast(operand, _common(operand))
    return binary("*" if symbol == "-" else "^", operand, Operand(INT, number=constant(-1)))


def binary(symbol: str, left: Operand, right: Operand) -> Operand:
    left, right = decayed(left), decayed(right)
    if symbol in ("&&", "||"):
        sides = (truth(right), _ZERO) if symbol == "&&" else (_ONE, truth(right))
        return Operand(BOOL, number=apply(Op.CHOOSE, truth(left), *sides))
    if symbol in ("+", "-") and any(isinstance(bare(each.type), Pointer) for each in (left, right)):
        return _pointer_sum(symbol, left, right)
    is_shift = symbol in ("<<", ">>")
    type_ = _common(left) if is_shift else _common(left, right)
    a, b = number_of(cast(left, type_)), number_of(cast(right, _common(right) if is_shift else type_))
    kind, is_signed = kind_of(type_) or "", type_.encoding == "int" and symbol != "<<"
    if symbol not in _INTEGER_OPS:
        return Operand(BOOL, number=_compared(symbol, a, b, type_))
    if not _is_float(left.type) and not _is_float(right.type):
        return Operand(type_, number=_wrapped(kind, apply(_INTEGER_OPS[symbol], a, b, value=is_signed)))
    if symbol not in _FLOAT_OPS:
        raise UsageError("That operator takes integers.")
    return Operand(type_, number=_rounded(kind, apply(_FLOAT_OPS[symbol], a, b)))


def _compared(symbol: str, a: Term, b: Term, type_: Base) -> Term:
    a, b = (b, a) if symbol in (">", ">=") else (a, b)
    is_float, is_signed = type_.encoding == "float", type_.encoding == "int"
    if symbol in ("==", "!="):
        equal = apply(Op.FLOAT_EQUAL if is_float else Op.EQUAL, a, b)
        return equal if symbol == "==" else apply(Op.XOR, equal, _ONE)
    if symbol in ("<", ">"):
        return apply(Op.FLOAT_LESS if is_float else Op.LESS, a, b, value=is_signed)
    return apply(Op.FLOAT_AT_MOST, a, b) if is_float else apply(Op.XOR, apply(Op.LESS, b, a, value=is_signed), _ONE)


def _pointer_sum(symbol: str, left: Operand, right: Operand) -> Operand:
    if symbol == "+" and not isinstance(bare(left.type), Pointer):
        left, right = right, left
    pointer, other = bare(left.type), bare(right.type)
    if not isinstance(pointer, Pointer) or _is_float(other) or (isinstance(other, Pointer) and symbol == "+"):
        raise UsageError(f"Cannot apply {symbol} to {left.type} and {right.type}.")
    size, a, b = constant(pointer.target.size or 1), number_of(left), number_of(right)
    if isinstance(other, Pointer):
        return Operand(LONG, number=apply(Op.DIVIDE, apply(Op.SUBTRACT, a, b), size, value=True))
    return Operand(left.type, number=apply(_INTEGER_OPS[symbol], a, apply(Op.MULTIPLY, b, size)))


def choose(test: Operand, yes: Operand, no: Operand) -> Operand:
    yes, no = decayed(yes), decayed(no)
    type_ = yes.type if isinstance(bare(yes.type), Pointer) else _common(yes, no)
    return Operand(type_, number=apply(Op.CHOOSE, truth(test), *(number_of(cast(each, type_)) for each in (yes, no))))


def element(array: Operand, index: Operand) -> Operand:
    if not any(isinstance(bare(each.type), Pointer | Array) for each in (array, index)):
        raise UsageError(f"Cannot subscript a value of type {array.type}.")
    return unary("*", binary("+", array, index))


def member(owner: Operand, name: str) -> Operand | None:
    """As in gdb, `.` and `->` are the same."""
    if isinstance(bare(owner.type), Pointer):
        owner = unary("*", owner)
    if owner.members is not None:
        return owner.members.get(name)
    found = bare(owner.type)
    if not isinstance(found, Struct) or not owner.address:
        raise UsageError(f"A value of type {owner.type} has no members.")
    for each in sorted(found.members, key=lambda each: each.name is None):
        if each.name == name:
            return through_reference(field(owner.address, each))
        if each.name is None and (inner := member(field(owner.address, each), name)):
            return inner
    return None


def field(owner: Term, which: Member) -> Operand:
    address = apply(Op.ADD, owner, constant(which.offset))
    if not which.bits:
        return Operand(which.type, address)
    address = apply(Op.ADD, address, constant(which.bits.start // 8))
    size = min((which.size or 0) - which.bits.start // 8, 8)
    bits = apply(Op.SHIFT_RIGHT, apply(Op.LOAD, address, value=size), constant(which.bits.start % 8))
    is_signed = isinstance(found := bare(which.type), Base) and found.encoding == "int"
    return Operand(which.type, number=apply(Op.SIGNED if is_signed else Op.UNSIGNED, bits, value=len(which.bits)))
