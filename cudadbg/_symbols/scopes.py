"""Functions, their scopes and variables, and where each variable is kept in the -G PTX."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from cudadbg._symbols.types import Type


class Line(NamedTuple):
    file: int  # the number of a `.file` in the same PTX
    line: int


class Span(NamedTuple):
    """The code from one label up to another."""

    begin: str
    end: str


@dataclass(frozen=True)
class Register:
    name: str  # such as "%r5"


@dataclass(frozen=True)
class Memory:
    symbol: str  # of a variable, a parameter, or a function's `__local_depot`
    offset: int
    space: str | None  # "global", "shared", "const", "local" or "param"


@dataclass(frozen=True)
class Constant:
    value: int


Storage = Register | Memory | Constant


class Location(NamedTuple):
    storage: Storage | None  # None for an expression that is not understood
    span: Span | None = None  # None for the whole of the variable's scope


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    type: Type
    declared: Line | None
    locations: tuple[Location, ...]  # where none applies, the value is not known
    is_parameter: bool = False


@dataclass(frozen=True, eq=False)
class Scope:
    """A function, a block, or a call that was inlined."""

    span: Span | None
    variables: tuple[Variable, ...]
    scopes: tuple[Scope, ...]
    function: str | None = None  # its name, unless it is a block
    called_from: Line | None = None  # if it is an inlined call

    @property
    def parameters(self) -> list[Variable]:
        return [each for each in self.variables if each.is_parameter]

    def walk(self) -> Iterator[Scope]:
        """Itself and all inside it, outer ones first."""
        yield self
        for each in self.scopes:
            yield from each.walk()


@dataclass(frozen=True, eq=False)
class Function:
    symbol: str
    declared: Line | None
    returns: Type
    body: Scope
