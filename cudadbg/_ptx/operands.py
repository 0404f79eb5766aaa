"""Reads operand lists and initialisers."""

from __future__ import annotations

import ast
import operator
import re
import struct
from collections.abc import Callable

from cudadbg._ptx.model import Address, Group, Imm, Operand, PtxError, Reg, Sink, Special, Sym

Resolver = Callable[[str], Reg | Special | Sym]

NAME = r"[A-Za-z_$%][\w$]*"
_NAMED = re.compile(rf"(!?)\s*({NAME}(?:\.\w+)?)\s*(?:([+-])(.+))?", re.S)
_FLOAT_BITS = re.compile(r"(-?)0(?:[fF]([0-9a-fA-F]{8})|[dD]([0-9a-fA-F]{16}))")
_DECIMAL_FLOAT = re.compile(r"-?(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][+-]?\d+)?")
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|0[bB][01]+|\d+)[uU]?")
_BYTE_OF = re.compile(r"(0[xX][0-9a-fA-F]+)\((.*)\)", re.S)
_GENERIC = re.compile(rf"generic\(\s*({NAME})\s*\)\s*(?:\+(.+))?", re.S)
_PUNCTUATION = re.compile(r"[,\[\]{}()]")
_OPERATORS: dict[type, Callable[..., int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: lambda a, b: abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1),
    ast.LShift: lambda a, b: a << (b & 63),
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
}


def split_commas(text: str) -> list[str]:
    """Splits at the commas that no bracket encloses."""
    parts, depth, start = [], 0, 0
    for mark in _PUNCTUATION.finditer(text):
        if mark[0] != ",":
            depth += 1 if mark[0] in "[{(" else -1
        elif depth == 0:
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
    if depth:
        raise PtxError(f"unbalanced brackets in {text[:60]!r}")
    last = text[start:].strip()
    return [*parts, last] if last or parts else []


def parse_operand(text: str, resolve: Resolver, *, in_call: bool = False) -> Operand:
    first, inner = text[:1], text[1:-1]
    if first == "[" and text[-1] == "]":
        return _address(inner, resolve)
    if (first == "{" and text[-1] == "}") or (first == "(" and in_call and text[-1] == ")"):
        return Group(first, tuple(parse_operand(item, resolve) for item in split_commas(inner)))
    if text == "_":
        return Sink()
    if "|" in text and not first.isdigit() and first != "(":
        return Group("|", tuple(parse_operand(item.strip(), resolve) for item in text.split("|")))
    named = _NAMED.fullmatch(text)
    if not named or named[2] == "WARP_SZ":
        return parse_number(text)
    found = resolve(named[2])
    if named[3]:
        if not isinstance(found, Sym):
            raise PtxError(f"arithmetic on a register in the operand {text!r}")
        return Sym(found.name, parse_integer(named[3] + named[4]))
    return Reg(found.name, True) if named[1] and isinstance(found, Reg) else found


def _address(text: str, resolve: Resolver) -> Address:
    head, *others = split_commas(text) or [""]
    rest = tuple(parse_operand(item, resolve) for item in others)
    named = _NAMED.fullmatch(head)
    if not named:
        return Address(None, parse_integer(head), rest)
    base = resolve(named[2])
    if isinstance(base, Special):
        raise PtxError(f"{base.name} is not declared")
    return Address(base, parse_integer(named[3] + named[4]) if named[3] else 0, rest)


def parse_initialiser(text: str) -> tuple[Imm | Sym, ...]:
    return tuple(_initial_value(item) for item in split_commas(text.replace("{", " ").replace("}", " ")))


def _initial_value(text: str) -> Imm | Sym:
    if masked := _BYTE_OF.fullmatch(text):
        whole, byte = _initial_value(masked[2].strip()), (int(masked[1], 16).bit_length() - 1) // 8
        if isinstance(whole, Imm):
            return Imm(whole.value >> 8 * max(byte, 0) & 0xFF)
        return Sym(whole.name, whole.offset, whole.generic, byte)
    if generic := _GENERIC.fullmatch(text):
        return Sym(generic[1], parse_integer(generic[2] or "0"), generic=True)
    value = parse_operand(text, Sym)
    if not isinstance(value, Imm | Sym):
        raise PtxError(f"{text[:60]!r} is no initial value")
    return value


def parse_number(text: str) -> Imm:
    if bits := _FLOAT_BITS.fullmatch(text):
        width = 32 if bits[2] else 64
        return Imm(int(bits[2] or bits[3], 16) ^ (bool(bits[1]) << width - 1), width)
    if _DECIMAL_FLOAT.fullmatch(text):
        return Imm(int.from_bytes(struct.pack("<d", float(text)), "little"), 64)
    return Imm(parse_integer(text))


def parse_integer(text: str) -> int:
    """A C integer constant expression."""
    try:
        if literal := _INTEGER.fullmatch(text):
            return _literal(literal[1])
        python = _INTEGER.sub(lambda found: str(_literal(found[1])), text.replace("WARP_SZ", "32"))
        if not re.fullmatch(r"[\d\s+\-*/<>&|^~()]{1,200}", python):
            raise ValueError(text)
        return _evaluate(ast.parse(" ".join(python.split()).replace("(", "+("), mode="eval").body)
    except (SyntaxError, ValueError, KeyError, ZeroDivisionError) as error:
        raise PtxError(f"{text[:60]!r} is not a number") from error


def _literal(digits: str) -> int:
    return int(digits, 8) if digits[0] == "0" and digits.isdigit() else int(digits, 0)


def _evaluate(node: ast.expr) -> int:
    match node:
        case ast.Constant(value=int(value)):
            return value
        case ast.UnaryOp():
            return _OPERATORS[type(node.op)](_evaluate(node.operand))
        case ast.BinOp():
            return _OPERATORS[type(node.op)](_evaluate(node.left), _evaluate(node.right))
    raise ValueError(node)
