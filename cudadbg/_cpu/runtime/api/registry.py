"""The table of implemented calls, and the helpers that they all use. `calls.h` must list the same names."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any, TypeVar

from cudadbg._cpu.codes import Code, CudaFailure

Implementation = TypeVar("Implementation", bound=Callable[..., "int | None"])
Struct = TypeVar("Struct", bound=ctypes.Structure)

# Each name's function, and whether it fails once a kernel has faulted.
CALLS: dict[str, tuple[Callable[..., int | None], bool]] = {}


def implements(*names: str, needs_device: bool = True) -> Callable[[Implementation], Implementation]:
    def register(function: Implementation) -> Implementation:
        CALLS.update(dict.fromkeys(names, (function, needs_device)))
        return function

    return register


def require(condition: object, detail: str | None = None, code: Code = Code.InvalidValue) -> None:
    if not condition:
        raise CudaFailure(code, detail)


def put(address: int, value: float, kind: Any = ctypes.c_uint64) -> None:
    """Stores a result: a pointer, a handle or a size unless `kind` says otherwise."""
    require(address, "the pointer for the result is null")
    kind.from_address(address).value = value


def put_int(address: int, value: int) -> None:
    put(address, value, ctypes.c_int32)


def struct_at(address: int, kind: type[Struct]) -> Struct:
    require(address, "a pointer is null")
    return kind.from_address(address)


def words_at(address: int, count: int) -> list[int]:
    require(address or not count, "a pointer is null")
    return list((ctypes.c_uint64 * count).from_address(address)) if count else []


def signed(word: int) -> int:
    return ctypes.c_int32(word).value


def require_device(device: int) -> None:
    require(signed(device) == 0, f"there is only device 0, not {signed(device)}", Code.InvalidDevice)
