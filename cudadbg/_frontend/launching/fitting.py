"""Whether an array's bytes mean to a kernel's vector, struct or enum what they mean to NumPy."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cudadbg._symbols import layout, types
from cudadbg._symbols.types import Type

_BYTES = ("uint8", "int8")
_COMPLEX_HALVES = {"complex64": "float32", "complex128": "float64"}
_MOST_CHECKED = 64  # of the elements of an array inside a record


class _Field(NamedTuple):
    path: str
    offset: int
    size: int
    element: str | None  # None for raw bytes


def misfit(type_: Type, dtype: np.dtype[Any], element: str, shape: tuple[int, ...]) -> str | None:
    """Why an array cannot stand for values of this type, as a clause; None if it can."""
    if not type_.size or _is_raw(dtype, element):
        return None
    if dtype.names:
        return _record_misfit(type_, dtype, math.prod(shape) == 1)
    if stranger := _stranger(type_, _COMPLEX_HALVES.get(element, element)):
        return _holds(type_, stranger)
    # Rows of three numbers, say, would run across structs of three numbers and a gap.
    row = dtype.itemsize * (shape[-1] if shape else 1)
    used = sum(part.type.size or 0 for part in _parts(type_))
    if used < type_.size and (dtype.itemsize * math.prod(shape) % type_.size or (len(shape) > 1 and row == used)):
        return f"{_name(type_)} takes {type_.size} bytes with its padding, and a row of the array takes {row}"
    return None


def _is_raw(dtype: np.dtype[Any], element: str) -> bool:
    return element in _BYTES or (dtype.kind in "SV" and not dtype.names and element.startswith(("void", "bytes")))


@functools.lru_cache
def _parts(type_: Type) -> list[layout.Part]:
    return list(layout.parts(type_))


@functools.lru_cache
def _stranger(type_: Type, element: str) -> layout.Part | None:
    """A member that is not made of such numbers. In a union, one alternative will do."""
    found = types.bare(type_)
    if isinstance(found, types.Array):
        inner = None if layout.element_in(found) in _BYTES else _stranger(found.element, element)
        return inner and inner._replace(path=f"[0]{inner.path}")
    if isinstance(found, types.Struct) and not layout.scalar_of(found):
        odd = [
            part._replace(path=f".{each.name}{part.path}" if each.name else part.path)
            for each in found.members
            if not (each.bits and "int" in element) and (part := _stranger(each.type, element))
        ]
        return None if not odd or (found.is_union and len(odd) < len(found.members)) else odd[0]
    return None if _is_alike(layout.scalar_of(found), element) else layout.Part("", 0, type_)


@functools.lru_cache
def _record_misfit(type_: Type, dtype: np.dtype[Any], is_alone: bool) -> str | None:
    end = max((part.offset + (part.type.size or 0) for part in _parts(type_)), default=0)
    # One record on its own needs no padding at its end, and may have a flexible array there.
    if dtype.itemsize != type_.size and not (is_alone and dtype.itemsize >= end):
        hint = "" if dtype.isalignedstruct else " (np.dtype(..., align=True) pads as C++ does)"
        return f"{_name(type_)} takes {type_.size} bytes, and a record takes {dtype.itemsize}{hint}"
    offsets = {part.path: part.offset for part in _parts(type_) if not part.is_bit_field}
    for field in _fields(dtype, "", 0):
        if offsets.get(field.path, field.offset) != field.offset:
            return (
                f"'{field.path[1:]}' is at byte {offsets[field.path]} of {_name(type_)}, "
                f"and at byte {field.offset} of a record"
            )
        spanned = range(field.offset, field.offset + field.size) if field.element else ()
        there = [part for offset in spanned for part in layout.parts_at(type_, offset)]
        if there and not any(_fits(part, field) for part in there):
            return (
                f"{_holds(type_, there[0])} at byte {there[0].offset}, "
                f"where a record has '{field.path[1:]}' ({field.element}) at byte {field.offset}"
            )
    return None


def _fields(dtype: np.dtype[Any], path: str, offset: int) -> Iterator[_Field]:
    if dtype.fields:
        for name in dtype.names or ():
            yield from _fields(dtype.fields[name][0], f"{path}.{name}", offset + dtype.fields[name][1])
    elif dtype.kind in "SV" and (not dtype.subdtype or dtype.base.name in _BYTES):
        yield _Field(path, offset, dtype.itemsize, None)
    elif dtype.subdtype:
        for index in range(min(math.prod(dtype.shape), _MOST_CHECKED)):
            yield from _fields(dtype.base, f"{path}[{index}]", offset + index * dtype.base.itemsize)
    else:
        yield _Field(path, offset, dtype.itemsize, _COMPLEX_HALVES.get(dtype.name, dtype.name))


def _fits(part: layout.Part, field: _Field) -> bool:
    scalar, element = layout.scalar_of(part.type), field.element or ""
    if part.is_bit_field:
        return "int" in element or element == "bool"
    is_in_buffer = scalar in _BYTES and part.path.endswith("]")
    return is_in_buffer or (_is_alike(scalar, element) and (field.offset - part.offset) % _size(element) == 0)


def _is_alike(scalar: str | None, element: str) -> bool:
    """Integers of one width are alike, as they are in C. A 16-bit float is often kept as its bit pattern."""
    if scalar is None:
        return True
    pair = {each.removeprefix("u").replace("bool", "int8") for each in (_COMPLEX_HALVES.get(scalar, scalar), element)}
    return len(pair) == 1 or ("uint16" in (scalar, element) and bool(pair & {"float16", "bfloat16"}))


def _size(element: str) -> int:
    return np.dtype(element.replace("bfloat", "float")).itemsize


def _holds(type_: Type, part: layout.Part) -> str:
    scalar = layout.scalar_of(part.type)
    return f"{_name(type_)}{part.path} is {scalar}"


def _name(type_: Type) -> str:
    while isinstance(type_, types.Qualified):
        type_ = type_.target
    return str(type_)
