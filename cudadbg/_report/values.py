"""The variables that a report keeps of some threads, with enough of types and memory to evaluate expressions later."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

Role = Literal["argument", "local", "shared", "global"]


@dataclass
class SavedMember:
    name: str | None
    type: int
    offset: int
    bits: tuple[int, int] | None = None
    is_base: bool = False


@dataclass
class SavedType:
    """Types refer to one another by their place in a list."""

    kind: Literal["bool", "int", "uint", "float", "enum", "pointer", "array", "struct", "alias", "opaque"]
    name: str = ""
    size: int | None = None  # of an array, its count
    target: int = 0
    members: list[SavedMember] = field(default_factory=list)
    values: dict[str, int] = field(default_factory=dict)


@dataclass
class Value:
    name: str
    role: Role
    type_name: str
    text: str  # as `info locals` shows it; in `<>` if it is not known
    type: int = 0
    address: int | None = None  # if it is in memory
    number: int | None = None  # otherwise: an integer modulo 2**64, or a float as a double's bits


@dataclass
class CallValues:
    level: int  # 0 is the innermost; the middle of a deep recursion is left out
    function: str
    file: str
    line: int
    variables: list[Value] = field(default_factory=list)  # those of the innermost block first


@dataclass
class ThreadValues:
    block: int
    thread: int
    calls: list[CallValues]
    is_root: bool = False


@dataclass
class Stretch:
    address: int
    data: bytes
    block: int | None = None  # this and `thread`: whose shared or local memory it is
    thread: int | None = None


@dataclass
class Values:
    threads: list[ThreadValues] = field(default_factory=list)  # the roots first
    globals: list[Value] = field(default_factory=list)
    types: list[SavedType] = field(default_factory=list)
    memory: list[Stretch] = field(default_factory=list)
    arguments_only: bool = False  # as they were passed, which is all that a GPU tells
