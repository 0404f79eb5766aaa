"""What lies where in a type."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from cudadbg._ptx.names import element_of
from cudadbg._symbols.types import Array, Base, Enum, Pointer, Struct, Type, bare

_ATOMIC = re.compile(r"(?:\w+::)*atomic<")


class Part(NamedTuple):
    path: str  # as it follows a variable's name: ".lock.state", "[2].head", or "" for the whole
    offset: int
    type: Type
    is_bit_field: bool = False


def scalar_of(type_: Type) -> str | None:
    """The NumPy name of the number that it is. That includes pointers, enums, `half`, complex numbers and atomics."""
    match found := bare(type_):
        case Base(encoding="bool"):
            return "bool"
        case Base():
            return f"{found.encoding}{8 * found.size}" if found.size <= 8 else None
        case Enum():
            return f"int{8 * found.size}"
        case Pointer():
            return "uint64"
        case Struct() if _ATOMIC.match(found.name):
            inner = (part.type for each in found.members for part in parts(each.type))
            return next((scalar_of(each) for each in inner if each.size == found.size), None)
        case Struct():
            return element_of(found.name)
    return None


def element_in(type_: Type) -> str | None:
    """`scalar_of` what an array holds, however many dimensions it has."""
    while isinstance(found := bare(type_), Array):
        type_ = found.element
    return scalar_of(type_)


def parts_at(type_: Type, offset: int) -> Iterator[Part]:
    """The scalars that hold this byte: none in padding, and several in a union or among bit-fields."""
    found = bare(type_)
    if offset < 0 or (found.size is not None and offset >= found.size):
        return
    if scalar_of(found) or not isinstance(found, Array | Struct):
        yield Part("", 0, type_)
    elif isinstance(found, Struct):
        for member in found.members:
            name = f".{member.name}" if member.name else ""
            if not member.bits:
                yield from _inside(name, member.offset, parts_at(member.type, offset - member.offset))
            elif member.bits.start // 8 <= offset - member.offset < (member.size or 0):
                yield Part(name, member.offset, member.type, True)
    elif size := found.element.size:
        yield from _inside(f"[{offset // size}]", offset - offset % size, parts_at(found.element, offset % size))


def parts(type_: Type) -> Iterator[Part]:
    """The scalars and arrays that it is made of. Arrays are not entered."""
    if scalar_of(type_) or not isinstance(found := bare(type_), Struct):
        yield Part("", 0, type_)
        return
    for member in found.members:
        inner = iter([Part("", 0, member.type, True)]) if member.bits else parts(member.type)
        yield from _inside(f".{member.name}" if member.name else "", member.offset, inner)


def path_at(type_: Type, offset: int, size: int) -> str | None:
    """Of the one scalar that takes just these bytes, such as ".slots[2].state". None if there is none, or several."""
    paths = {
        # A library's reserved names, such as those inside `cuda::barrier`, mean nothing to its user.
        re.split(r"\._[_A-Z]", part.path)[0]
        for part in parts_at(type_, offset)
        if (part.offset, part.type.size) == (offset, size) and not part.is_bit_field
    }
    return paths.pop() if len(paths) == 1 else None


def _inside(path: str, offset: int, inner: Iterator[Part]) -> Iterator[Part]:
    return (part._replace(path=path + part.path, offset=offset + part.offset) for part in inner)
