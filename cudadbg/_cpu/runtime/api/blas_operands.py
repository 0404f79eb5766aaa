"""The arrays of a cuBLAS call, and its place in a stream: like a copy, it happens all at once when its turn comes."""

from __future__ import annotations

import ctypes
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudadbg._cpu.memory import DEVICE_ADDRESSES
from cudadbg._cpu.runtime.api.blas import at_least, check, handle_of
from cudadbg._cpu.runtime.context import Call, spoil
from cudadbg._cpu.runtime.device import Operation
from cudadbg._target.history import HostCall
from cudadbg._target.worker import Fault

Array = NDArray[Any]
BFLOAT16 = np.dtype(np.uint16)  # NumPy has none

_MOST_RUNS = 256
_FIX = "check the sizes, leading dimensions and increments against the buffers, and that those are device memory."


class _BadAccess(Exception):
    pass


class Operand:
    """Elements of device memory. `address` is that of the first, and `steps` are in elements."""

    def __init__(
        self, call: Call, name: str, address: int, dtype: Any, shape: Sequence[int] = (), steps: Sequence[int] = ()
    ) -> None:
        self._executor, self._name, self._address = call.context.executor, name, address
        self.dtype, self.shape = np.dtype(dtype), tuple(shape)
        self._strides = [step * self.dtype.itemsize for step in steps]
        reaches = [(size - 1) * stride for size, stride in zip(shape, self._strides, strict=True)]
        self.start = address + sum(min(each, 0) for each in reaches)
        self.span = sum(map(abs, reaches)) + self.dtype.itemsize if all(shape) else 0

    def read(self) -> Array:
        """As single precision, at least."""
        view = self._view()
        if self.dtype == BFLOAT16:
            return (view.astype(np.uint32) << 16).view(np.float32)
        return view.astype(np.float32) if self.dtype == np.float16 else view

    def write(self, values: Any) -> None:
        if self.dtype == BFLOAT16:
            bits = np.asarray(values, np.float32).view(np.uint32)
            values = np.where(np.isnan(values), 0x7FFF, bits + 0x7FFF + (bits >> 16 & 1) >> 16)
        self._view()[...] = values

    def runs(self) -> list[tuple[int, int]] | None:
        """The start and size of each piece without gaps. None if they are too many."""
        size, starts = self.dtype.itemsize, []
        for stride, count in sorted(zip(map(abs, self._strides), self.shape, strict=True)):
            if stride <= size:
                size += (count - 1) * stride
            else:
                starts.append(range(0, count * stride, stride))
        if math.prod(map(len, starts)) > _MOST_RUNS:
            return None
        return [(self.start + sum(each), size) for each in itertools.product(*starts)] if self.span else []

    def _view(self) -> Array:
        if not self.span:
            return np.empty(self.shape, self.dtype)
        if not (backing := self._backing()):
            raise _BadAccess(self._complaint())
        memory: Any = (ctypes.c_char * self.span).from_address(backing)
        return np.ndarray(self.shape, self.dtype, memory, self._address - self.start, self._strides)

    def _backing(self) -> int | None:
        return self._executor.backing(self.start, self.span) if self._executor.find(self.start) else None

    def _complaint(self) -> str:
        if buffer := self._executor.find(self.start):
            over = self.start + self.span - buffer.address - buffer.size
            return f"{self._name} runs {over:,} bytes past the end of a buffer of {buffer.size:,} bytes"
        if self.start in DEVICE_ADDRESSES:
            return f"{self._name} was freed, or is outside its allocation"
        return f"{self._name} is a host pointer, which the device cannot use" if self.start else f"{self._name} is null"


class _OnHost(Operand):
    def _backing(self) -> int:
        return self.start


class Work:
    """One call. It collects its operands, so that the race checker can be told of them."""

    def __init__(self, call: Call, handle: int, dtype: Any = None) -> None:
        self._call, self._handle = call, handle_of(call, handle)
        self.dtype = dtype or {"H": np.float16, "S": np.float32, "D": np.float64}[call.name[6:].lstrip("I")[0].upper()]
        self._operands: list[Operand] = []

    def scalar(self, name: str, address: int) -> Callable[[], Any]:
        """The host's is read at once, and the device's in the stream."""
        check(address, f"{name} is null")
        if self._handle.has_device_scalars:
            return self._add(name, address, self.dtype).read
        value = _OnHost(self._call, name, address, self.dtype).read().copy()
        return lambda: value

    def vector(self, name: str, address: int, n: int, step: int) -> Operand:
        """With a negative step it starts at its far end."""
        n = max(n, 0)
        first = address + (n - 1) * max(-step, 0) * np.dtype(self.dtype).itemsize
        return self._add(name, first, self.dtype, [n], [step])

    def matrix(
        self,
        name: str,
        address: int,
        op: int,
        rows: int,
        cols: int,
        ld: int,
        count: int = 1,
        step: int = 0,
        dtype: Any = None,
    ) -> Operand:
        """A batch of them. `rows` and `cols` are as `op` leaves them."""
        check(op in range(3), f"{op} is not a cublasOperation_t that {name} can have")
        at_least(max(1, cols if op else rows), **{f"ld{name.lower()}": ld})
        return self._add(
            name, address, dtype or self.dtype, [count, rows, cols], [step, ld, 1] if op else [step, 1, ld]
        )

    def reduce(self, address: int, compute: Callable[[], Any], dtype: Any = None) -> None:
        """The call waits for a result that goes to the host."""
        check(address, "result is null")
        if self._handle.has_device_scalars:
            self.submit(self._add("result", address, dtype or self.dtype), compute)
            return
        if capture := self._call.stream(self._handle.stream).capture:
            spoil(capture)
        result = _OnHost(self._call, "result", address, dtype or self.dtype)
        result.write(result.read().copy())  # so that a bad pointer crashes this thread, on the line of its call
        self.submit(result, compute)

    def submit(self, target: Operand, compute: Callable[[], Any]) -> None:
        call, device = self._call, self._call.context.device
        call.raise_any_fault()
        if not target.span:
            return
        on_host = isinstance(target, _OnHost)
        stack = call.context.stack()
        logged = HostCall("download" if on_host else "copy", call.name, target.start, target.span, offsets=stack)

        def run() -> None:
            try:
                with np.errstate(all="ignore"):
                    target.write(compute())
            except _BadAccess as error:
                device.fail(Fault("illegal-address", f"in {logged.call}, {error}", exact=True, fix=_FIX), stack)
                return
            # If the gaps count as set too, a finding may be missed, but none is made up.
            for start, size in () if on_host else target.runs() or [(target.start, target.span)]:
                device.executor.written(start, size, logged)

        def accesses() -> list[tuple[int, int, bool]]:
            return [(*run, each is target) for each in self._operands for run in each.runs() or ()]

        writes = target.start, target.span
        operation = Operation("copy", call.name, run, writes=writes, logged=logged, accesses=accesses)
        task = call.enqueue(call.stream(self._handle.stream), operation)
        if on_host and task:
            call.wait([task])

    def _add(
        self, name: str, address: int, dtype: Any, shape: Sequence[int] = (), steps: Sequence[int] = ()
    ) -> Operand:
        self._operands.append(Operand(self._call, name, address, dtype, shape, steps))
        return self._operands[-1]
