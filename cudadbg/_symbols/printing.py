"""Writes values as gdb does."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterator
from itertools import groupby

from cudadbg._errors import UsageError
from cudadbg._symbols import operands
from cudadbg._symbols.operands import Operand, kind_of
from cudadbg._symbols.terms import Reader, Term, ValueUnknown, constant, evaluate, float_of, signed
from cudadbg._symbols.types import Array, Base, Enum, Pointer, Struct, Type, bare

FORMATS = "xzotducf"
MOST_ELEMENTS = 200
_REPEATS = 10
_APOSTROPHE = ord("'")
_MOST_BYTES = 1 << 20  # of an array that are looked at
_DIGITS = {"float64": 17, "float32": 9, "float16": 5, "bfloat16": 4}
_ESCAPES = {7: r"\a", 8: r"\b", 9: r"\t", 10: r"\n", 11: r"\v", 12: r"\f", 13: r"\r", 92: r"\\"}


def show(operand: Operand, reader: Reader, letter: str = "", *, is_whole: bool = False) -> str:
    """`letter` is one of FORMATS. A pointer that `is_whole`, the answer to a `print`, comes with its type."""
    text = _Printer(reader, letter).text(operand)
    found = bare(operand.type)
    is_typed = is_whole and not letter and isinstance(found, Pointer) and not _is_character(found.target)
    return f"({type_name(operand.type)}) {text}" if is_typed else text


def show_or_why(operand: Operand, reader: Reader) -> str:
    """For a list of variables, where one that cannot be read must not hide the rest."""
    try:
        return show(operand, reader)
    except ValueUnknown as unknown:
        return f"<{unknown.why}>"
    except UsageError as error:
        return f"<error: {error}>"


def type_name(type_: Type) -> str:
    text = re.sub(r"^([^*&<(]+?)((?: const| volatile)+)", r"\2 \1", str(type_)).strip()
    return re.sub(r"(?<=[\w>])(?=[*&\[])", " ", text)


def show_number(type_: Type, number: int, letter: str = "") -> str:
    """`number` is as a term gives it."""
    found, kind, bits = bare(type_), kind_of(type_) or "", 8 * (type_.size or 8)
    if kind in _DIGITS:
        real = float_of(number)
        if letter in ("", "f") or not math.isfinite(real):
            return f"{real:.{_DIGITS[kind]}g}"
        number, bits = int(real), max(bits, 32)  # as gdb does
    whole = signed(number, bits) if letter == "d" or kind.startswith("int") else number % (1 << bits)
    if letter == "c" or (not letter and _is_character(found)):
        return f"{signed(whole, 8) if letter else whole} '{_escaped(whole % 256, _APOSTROPHE)}'"
    if letter in ("x", "z", "o", "t", "u") or (isinstance(found, Pointer) and not letter):
        raw = number % (1 << bits)
        forms = {"z": f"0x{raw:0{bits // 4}x}", "o": f"0{raw:o}" if raw else "0", "t": f"{raw:b}", "u": str(raw)}
        return forms.get(letter, hex(raw))
    if isinstance(found, Enum) and not letter:
        return next((name for name, value in found.values.items() if signed(value, bits) == whole), str(whole))
    return ("false", "true")[whole] if kind == "bool" and whole < 2 and not letter else str(whole)


def _is_character(type_: Type) -> bool:
    return isinstance(found := bare(type_), Base) and found.size == 1 and found.encoding != "bool"


def _escaped(byte: int, quote: int) -> str:
    return _ESCAPES.get(byte) or ("\\" * (byte == quote) + chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}")


class _Copy:
    """Bytes that were read at once."""

    def __init__(self, reader: Reader, address: int, size: int) -> None:
        self._reader, self._address, self.data = reader, address, reader.read(address, size)

    def read(self, address: int, size: int) -> bytes:
        start = address - self._address
        return (
            self.data[start : start + size] if 0 <= start <= len(self.data) - size else self._reader.read(address, size)
        )

    def leaf(self, term: Term) -> int | None:
        return self._reader.leaf(term)


class _Printer:
    def __init__(self, reader: Reader, letter: str) -> None:
        self._reader, self._letter = reader, letter
        self._left = MOST_ELEMENTS

    def text(self, operand: Operand) -> str:
        found = bare(operand.type)
        if operand.members is not None:
            return _braced(f"{name} = {self.text(each)}" for name, each in operand.members.items())
        if kind_of(found):
            number = evaluate(operands.number_of(operand), self._reader)
            self._left -= 1
            is_text = isinstance(found, Pointer) and str(bare(found.target)) == "char" and not self._letter
            return show_number(found, number, self._letter) + (self._string_at(number) if is_text else "")
        if not operand.address or not isinstance(found, Array | Struct):
            raise UsageError(f"Cannot print a value of type {operand.type}.")
        address = evaluate(operand.address, self._reader)
        if isinstance(found, Struct):
            return _braced(self._members(found, address)) if found.members else "{<No data fields>}"
        return self._array(found, address) if found.size else hex(address)

    def _members(self, struct: Struct, address: int) -> Iterator[str]:
        for each in struct.members:
            if self._left <= 0:
                yield "..."
                return
            text = self.text(operands.field(constant(address), each))
            yield f"{each.name} = {text}" if each.name else f"<{each.type}> = {text}" if each.is_base else text

    def _array(self, array: Array, address: int) -> str:
        size, count, outer = array.element.size or 1, array.count or 0, self._reader
        self._reader = copy = _Copy(outer, address, size * min(count, max(_MOST_BYTES // size, 1)))
        parts, done = [], 0
        if str(bare(array.element)) == "char" and not self._letter:
            text = copy.data.rstrip(b"\0")
            self._reader = outer
            return _quoted(text[:MOST_ELEMENTS]) + "..." * (len(text) > MOST_ELEMENTS)
        for _, run in groupby(copy.data[at : at + size] for at in range(0, len(copy.data), size)):
            length = len(list(run))
            for _ in range(1 if length >= _REPEATS else length):
                if self._left > 0:
                    item = self.text(Operand(array.element, constant(address + done * size)))
                    parts.append(f"{item} <repeats {length} times>" if length >= _REPEATS else item)
                    done += length if length >= _REPEATS else 1
            if self._left <= 0:
                break
        self._reader = outer
        return "{" + ", ".join(parts) + "..." * (done < count) + "}"

    def _string_at(self, address: int) -> str:
        text = bytearray()
        with contextlib.suppress(UsageError):
            while len(text) < MOST_ELEMENTS and (byte := self._reader.read(address + len(text), 1)) != b"\0":
                text += byte
        return f" {_quoted(bytes(text))}" if text else ""


def _braced(parts: Iterator[str]) -> str:
    return "{" + ", ".join(parts) + "}"


def _quoted(text: bytes) -> str:
    return '"' + "".join(_escaped(byte, ord('"')) for byte in text) + '"'
