"""C++ types as the compiler laid them out. `str` spells one as a demangled name would."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

Encoding = Literal["bool", "int", "uint", "float"]


@dataclass(frozen=True, eq=False)
class Base:
    name: str
    size: int
    encoding: Encoding

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class Enum:
    name: str
    size: int
    values: Mapping[str, int]

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class Opaque:
    """`void`, a function, or a type that was only declared."""

    name: str
    size: None = None

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class Pointer:
    target: Type
    is_reference: bool = False
    size: int = 8

    def __str__(self) -> str:
        mark = "&" if self.is_reference else "*"
        return self.target.spelled(f" ({mark}) ") if isinstance(self.target, Array) else f"{self.target}{mark}"


@dataclass(frozen=True, eq=False)
class Array:
    """One of several dimensions is an array of arrays."""

    element: Type
    count: int | None  # None for `[]`

    @property
    def size(self) -> int | None:
        return None if self.count is None or self.element.size is None else self.count * self.element.size

    def spelled(self, declarator: str) -> str:
        declarator += f"[{self.count or ''}]"
        return self.element.spelled(declarator) if isinstance(self.element, Array) else f"{self.element}{declarator}"

    def __str__(self) -> str:
        return self.spelled("")


@dataclass(frozen=True, eq=False)
class Typedef:
    name: str
    target: Type

    @property
    def size(self) -> int | None:
        return self.target.size

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class Qualified:
    qualifier: Literal["const", "volatile"]
    target: Type

    @property
    def size(self) -> int | None:
        return self.target.size

    def __str__(self) -> str:
        return f"{self.target} {self.qualifier}"


@dataclass(frozen=True)
class Member:
    name: str | None  # None for a base class, and for an anonymous struct or union
    type: Type
    offset: int
    bits: range | None = None  # of a bit-field, counted from the lowest bit of the byte at `offset`
    is_base: bool = False

    @property
    def size(self) -> int | None:
        return -(-self.bits.stop // 8) if self.bits else self.type.size


@dataclass(frozen=True, eq=False)
class Struct:
    """A struct, class or union."""

    name: str
    size: int
    is_union: bool
    # Members are read on demand, since they can point back at their struct.
    read_members: Callable[[], tuple[Member, ...]] = field(repr=False)

    @cached_property
    def members(self) -> tuple[Member, ...]:
        return self.read_members()

    def __str__(self) -> str:
        return self.name


Type = Base | Enum | Opaque | Pointer | Array | Typedef | Qualified | Struct
Bare = Base | Enum | Opaque | Pointer | Array | Struct


def bare(type_: Type) -> Bare:
    """Without typedefs and qualifiers."""
    while isinstance(type_, Typedef | Qualified):
        type_ = type_.target
    return type_


def pointee(type_: Type | None) -> Type | None:
    return found.target if type_ and isinstance(found := bare(type_), Pointer) else None


def has_qualifier(type_: Type, qualifier: str) -> bool:
    while isinstance(type_, Typedef | Qualified | Array):
        if isinstance(type_, Qualified) and type_.qualifier == qualifier:
            return True
        type_ = type_.element if isinstance(type_, Array) else type_.target
    return False
