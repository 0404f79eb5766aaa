"""Copying and filling memory, with CUDA's rules for when the host waits."""

from __future__ import annotations

import ctypes
import mmap
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from cudadbg._cpu.codes import Code, CudaFailure
from cudadbg._cpu.memory import DEVICE_ADDRESSES
from cudadbg._cpu.runtime.api.registry import implements, require, require_device
from cudadbg._cpu.runtime.context import Call
from cudadbg._cpu.runtime.device import Operation
from cudadbg._target.history import KEPT_BYTES, HostCall
from cudadbg._target.worker import Allocation

HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, INFERRED = range(5)

Extent = tuple[int, int, int]  # bytes in a row, rows, planes


class Place(NamedTuple):
    """Where a copy's rows lie."""

    address: int
    pitch: int = 0
    plane: int = 0

    def span(self, extent: Extent) -> int:
        return extent[0] + (extent[1] - 1) * self.pitch + (extent[2] - 1) * self.plane

    def rows(self, start: int, extent: Extent) -> Iterator[int]:
        return (start + z * self.plane + y * self.pitch for z in range(extent[2]) for y in range(extent[1]))

    def accesses(self, extent: Extent, *, is_write: bool) -> Iterator[tuple[int, int, bool]]:
        return ((row, extent[0], is_write) for row in self.rows(self.address, extent))


class Copy:
    """A copy whose arguments have been checked."""

    def __init__(self, call: Call, target: Place, source: Place, extent: Extent, kind: int) -> None:
        require(kind <= INFERRED, f"{kind} is not a cudaMemcpyKind", Code.InvalidMemcpyDirection)
        self._call, self._executor = call.name, call.context.executor
        self._log, self._stack = call.context.device.log, call.context.stack()
        self._target, self._source, self._extent = target, source, extent
        self.empty = not all(extent)
        if self.empty:
            return
        self.to = _locate(call, "destination", target, extent, kind in (HOST_TO_DEVICE, DEVICE_TO_DEVICE))
        self.of = _locate(call, "source", source, extent, kind in (DEVICE_TO_HOST, DEVICE_TO_DEVICE))
        self._staged: bytes | None = None
        for place, allocation in ((target, self.to), (source, self.of)):
            if allocation is None:
                _touch(place.address, place.span(extent), written=place is target)

    def operation(self) -> Operation:
        if self.empty:
            return Operation("marker", self._call)
        writes = self._target.address, self._target.span(self._extent)
        return Operation("copy", self._call, self._run, writes=writes, logged=self._logged(), accesses=self._accesses)

    def _accesses(self) -> Iterator[tuple[int, int, bool]]:
        if self.of:
            yield from self._source.accesses(self._extent, is_write=False)
        if self.to:
            yield from self._target.accesses(self._extent, is_write=True)

    def _logged(self) -> HostCall:
        logged = HostCall(
            "copy", self._call, self._target.address, self._target.span(self._extent), offsets=self._stack
        )
        if not self.to:
            return replace(logged, kind="download")
        if self.of is not None or self._extent[1:] != (1, 1):  # what it copies may yet change, or lies in rows
            return logged
        size = min(logged.size, KEPT_BYTES)
        return replace(
            logged, data=self._staged[:size] if self._staged else ctypes.string_at(self._source.address, size)
        )

    def stage(self) -> None:
        """Reads pageable memory now, so that the program may reuse it at once."""
        self._staged = bytes((ctypes.c_char * self._source.span(self._extent)).from_address(self._source.address))

    def _run(self) -> None:
        target, source, extent = self._target, self._source, self._extent
        to = self._executor.backing(target.address, target.span(extent)) if self.to else target.address
        if self._staged is not None:
            of = ctypes.cast(ctypes.c_char_p(self._staged), ctypes.c_void_p).value
        else:
            of = self._executor.backing(source.address, source.span(extent)) if self.of else source.address
        if to and of:  # or the program freed the memory while the copy was queued
            logged = HostCall("copy", self._call, target.address, target.span(extent), offsets=self._stack)
            for to_row, of_row in zip(target.rows(to, extent), source.rows(of, extent), strict=True):
                ctypes.memmove(to_row, of_row, extent[0])
                if self.to:
                    self._executor.written(target.address + to_row - to, extent[0], logged)
            if self.of and not _on_device(self.to) and extent[1:] == (1, 1) and extent[0] <= KEPT_BYTES:
                data = ctypes.string_at(of, extent[0])
                self._log.add(HostCall("read-back", self._call, source.address, extent[0], data, self._stack))


def _locate(call: Call, role: str, place: Place, extent: Extent, on_device: bool) -> Allocation | None:
    """None for pageable memory."""
    require(place.address, f"the {role} is a null pointer")
    if extent[1] > 1:
        require(place.pitch >= extent[0], f"the {role}'s pitch is less than the width", Code.InvalidPitchValue)
    allocation = call.context.executor.find(place.address)
    if allocation is None:
        require(place.address not in DEVICE_ADDRESSES, f"the {role} was freed, or is outside its allocation")
        if on_device and place.address in call.context.modules.variable_names:
            raise CudaFailure(Code.InvalidValue, f"the {role} is a `__device__` variable's address on the host")
        require(not on_device, f"the {role} is a host address")
    elif (over := place.address + place.span(extent) - allocation.address - allocation.size) > 0:
        raise CudaFailure(
            Code.InvalidValue, f"it runs {over:,} bytes past the end of the {allocation.size:,}-byte {role}"
        )
    return allocation


def _touch(address: int, size: int, written: bool) -> None:
    """Reads each page now, so that a bad pointer crashes the thread that passed it, on the line of its call."""
    pages = memoryview((ctypes.c_char * size).from_address(address)).cast("B")
    bytes(pages[:: mmap.PAGESIZE]), pages[-1]
    if written:
        pages[0] = pages[0]


def _on_device(allocation: Allocation | None) -> bool:
    return allocation is not None and allocation.kind in ("device", "symbol")


def submit(call: Call, copy: Copy, stream: int | None) -> None:
    """`stream` is None for the calls without "Async" in their name."""
    queue = call.stream(stream or 0)
    if copy.empty:
        return
    if queue.capture:
        call.enqueue(queue, copy.operation())
        return
    if stream is None:
        blocks = not (_on_device(copy.to) and _on_device(copy.of))
    else:
        blocks = copy.to is None or (copy.of is None and copy.to.kind == "host")
    if not blocks and copy.of is None and call.context.ahead_of(queue):
        copy.stage()
    task = call.enqueue(queue, copy.operation())
    if blocks and task:
        call.wait([task])


def linear_copy(call: Call, target: int, source: int, size: int, kind: int) -> Copy:
    return Copy(call, Place(target), Place(source), (size, 1, 1), kind)


@implements("cudaMemcpy", "cudaMemcpyAsync")
def memcpy(call: Call, target: int, source: int, size: int, kind: int, stream: int | None = None) -> None:
    submit(call, linear_copy(call, target, source, size, kind), stream)


@implements("cudaMemcpyPeer", "cudaMemcpyPeerAsync")
def memcpy_peer(call: Call, target: int, to: int, source: int, of: int, size: int, stream: int | None = None) -> None:
    require_device(to)
    require_device(of)
    memcpy(call, target, source, size, DEVICE_TO_DEVICE, stream)


@implements("cudaMemcpy2D", "cudaMemcpy2DAsync")
def memcpy_2d(
    call: Call,
    target: int,
    to_pitch: int,
    source: int,
    of_pitch: int,
    width: int,
    height: int,
    kind: int,
    stream: int | None = None,
) -> None:
    require(width <= min(to_pitch, of_pitch), "a pitch is less than the width", Code.InvalidPitchValue)
    submit(call, Copy(call, Place(target, to_pitch), Place(source, of_pitch), (width, height, 1), kind), stream)


def _in_symbol(call: Call, symbol: int, size: int, offset: int, kind: int, from_or_to_host: int) -> int:
    variable = call.context.modules.variable(symbol)
    require(offset + size <= variable.size, f"the variable has {variable.size:,} bytes, not {offset + size:,}")
    require(kind in (from_or_to_host, DEVICE_TO_DEVICE, INFERRED), None, Code.InvalidMemcpyDirection)
    return variable.address + offset


@implements("cudaMemcpyToSymbol", "cudaMemcpyToSymbolAsync")
def to_symbol(
    call: Call, symbol: int, source: int, size: int, offset: int, kind: int, stream: int | None = None
) -> None:
    memcpy(call, _in_symbol(call, symbol, size, offset, kind, HOST_TO_DEVICE), source, size, kind, stream)


@implements("cudaMemcpyFromSymbol", "cudaMemcpyFromSymbolAsync")
def from_symbol(
    call: Call, target: int, symbol: int, size: int, offset: int, kind: int, stream: int | None = None
) -> None:
    memcpy(call, target, _in_symbol(call, symbol, size, offset, kind, DEVICE_TO_HOST), size, kind, stream)


def fill(call: Call, target: Place, extent: Extent, pattern: bytes) -> Operation:
    if not all(extent):
        return Operation("marker", call.name)
    require(extent[1] == 1 or target.pitch >= extent[0], "the pitch is less than the width")
    _locate(call, "destination", target, extent, on_device=True)
    executor, span = call.context.executor, target.span(extent)
    known = pattern if span == extent[0] * extent[1] * extent[2] else b""
    logged = HostCall("fill", call.name, target.address, span, known, call.context.stack())

    def run() -> None:
        if start := executor.backing(target.address, span):
            for row in target.rows(start, extent):
                if len(pattern) == 1:
                    ctypes.memset(row, pattern[0], extent[0])
                else:
                    ctypes.memmove(row, pattern * (extent[0] // len(pattern)), extent[0])
                executor.written(target.address + row - start, extent[0], logged, pattern)

    accesses = partial(target.accesses, extent, is_write=True)
    return Operation("copy", call.name, run, writes=(target.address, span), logged=logged, accesses=accesses)


@implements("cudaMemset3D", "cudaMemset3DAsync")
def memset_3d(
    call: Call,
    target: int,
    pitch: int,
    rows: int,
    value: int,
    width: int,
    height: int,
    depth: int,
    stream: int | None = None,
) -> None:
    operation = fill(call, Place(target, pitch, pitch * rows), (width, height, depth), bytes([value & 0xFF]))
    task = call.enqueue(call.stream(stream or 0), operation)
    if stream is None and task and operation.writes and not _on_device(call.context.executor.find(target)):
        call.wait([task])


@implements("cudaMemset2D", "cudaMemset2DAsync")
def memset_2d(
    call: Call, target: int, pitch: int, value: int, width: int, height: int, stream: int | None = None
) -> None:
    memset_3d(call, target, pitch, height, value, width, height, 1, stream)


@implements("cudaMemset", "cudaMemsetAsync")
def memset(call: Call, target: int, value: int, size: int, stream: int | None = None) -> None:
    memset_3d(call, target, size, 1, value, size, 1, 1, stream)
