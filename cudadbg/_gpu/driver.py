"""Launches from Python on the GPU. Only this code calls CUDA in the worker, and no call of it waits for a kernel."""

from __future__ import annotations

import ctypes
import itertools
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from cuda.bindings import driver as cuda
from numpy.typing import NDArray

from cudadbg._artifacts import KernelLibrary, ProbedModule
from cudadbg._card import Card
from cudadbg._errors import SetupError, UsageError
from cudadbg._gpu import faults
from cudadbg._gpu.announcements import variables
from cudadbg._gpu.dumping import SWEEPER, SWEEPER_PTX, Dumping
from cudadbg._gpu.function import Function
from cudadbg._gpu.notes import NO_THREADS_AFTER_FAULT
from cudadbg._gpu.outside import READER_START_S, OutsideReader
from cudadbg._options import Options
from cudadbg._probe import table
from cudadbg._process.memory import shared_memory
from cudadbg._target.launcher.messages import IPC_HANDLE_BYTES
from cudadbg._target.worker import Allocation, Ending, Launch

_NOT_READY = cuda.CUresult.CUDA_ERROR_NOT_READY
_SPIN_S = 0.002  # a sleep would add its own length to a quick launch
_LATE_ERROR_S = 5.0
_libc = ctypes.CDLL(None)


def open_driver(card: Card, options: Options, scratch: Path) -> GpuDriver:
    dumping = Dumping(scratch)
    os.environ.update(dumping.environment, CUDA_LAUNCH_BLOCKING="0")
    return GpuDriver(card, dumping)


@dataclass
class _Module:
    handle: Any
    probed: ProbedModule
    symbols: list[Allocation]
    functions: dict[str, Function] = field(default_factory=dict)


class _DriverMessages:
    """Takes over this process's stderr, where the driver tells of a failed assertion or of a dump under way."""

    def __init__(self, dumping: Dumping) -> None:
        self._dumping = dumping
        self._stderr, self._file = os.dup(2), shared_memory()
        self._taken = 0
        os.dup2(self._file, 2)

    def pass_on(self) -> bool:
        """Returns whether a dump has begun."""
        while data := os.pread(self._file, 1 << 16, self._taken):
            self._taken += len(data)
            os.write(self._stderr, os.fsencode(self._dumping.sift(os.fsdecode(data))))
        return self._dumping.announced


class GpuDriver:
    def __init__(self, card: Card, dumping: Dumping) -> None:
        self._card = card
        self._dump = dumping.path(os.getpid())
        self._messages = _DriverMessages(dumping)
        self._numbers = itertools.count(1)
        self._modules: dict[int, _Module] = {}
        self._faulted = False
        self._reader: OutsideReader | None = None
        _checked(cuda.cuInit(0))
        status, context = cuda.cuDevicePrimaryCtxRetain(_checked(cuda.cuDeviceGet(0)))
        if status == cuda.CUresult.CUDA_ERROR_DEVICE_UNAVAILABLE:
            raise SetupError(
                "This GPU allows one process at a time, and another has it, perhaps this one through CuPy or PyTorch. "
                "Restart without them, or use --backend cpu."
            )
        _checked((status,))
        _checked(cuda.cuCtxSetCurrent(context))
        self._stream, self._side = (
            _checked(cuda.cuStreamCreate(cuda.CUstream_flags.CU_STREAM_NON_BLOCKING)) for _ in range(2)
        )
        self._table = int(_checked(cuda.cuMemAlloc(table.size_on(self._card))))
        self.clear_table()
        module = _checked(cuda.cuModuleLoadData(SWEEPER_PTX.encode() + b"\0"))
        self._sweeper = _checked(cuda.cuModuleGetFunction(module, SWEEPER.encode()))
        status, handle = cuda.cuIpcGetMemHandle(self._table)
        self._table_handle = None if status else ctypes.string_at(handle.getPtr(), IPC_HANDLE_BYTES)

    def load(self, library: KernelLibrary) -> int:
        handle = _checked(cuda.cuModuleLoadData(library.cubin))
        status, variable, _ = cuda.cuModuleGetGlobal(handle, table.SYMBOL.encode())
        if not status:
            self._upload(int(variable), self._table.to_bytes(8, "little"))
        found = {name: cuda.cuModuleGetGlobal(handle, name.encode()) for name in variables(library.module)}
        symbols = [
            Allocation(int(at), size, "symbol", name) for name, (status, at, size) in found.items() if not status
        ]
        self._modules[number := next(self._numbers)] = _Module(handle, library.module, symbols)
        return number

    def unload(self, module: int) -> None:
        cuda.cuModuleUnload(self._modules.pop(module).handle)

    def allocate(self, size: int) -> int:
        status, address = cuda.cuMemAlloc(size)
        if status == cuda.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
            raise UsageError(f"The GPU has not enough free memory for an argument of {size:,} bytes.")
        return int(_checked((status, address)))

    def free(self, address: int) -> None:
        cuda.cuMemFree(address)

    def copy_in(self, address: int, data: memoryview) -> None:
        _checked(cuda.cuMemcpyHtoDAsync(address, data, data.nbytes, self._stream))

    def copy_out(self, address: int, into: memoryview) -> None:
        _checked(cuda.cuMemcpyDtoH(into, address, into.nbytes))

    def open_shared(self, handle: bytes) -> int | None:
        opaque = cuda.CUipcMemHandle()
        ctypes.memmove(opaque.getPtr(), handle, IPC_HANDLE_BYTES)
        status, address = cuda.cuIpcOpenMemHandle(opaque, cuda.CUipcMem_flags.CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)
        return None if status else int(address)

    def close_shared(self, address: int) -> None:
        cuda.cuIpcCloseMemHandle(address)

    def clear_table(self) -> None:
        _checked(cuda.cuMemsetD8Async(self._table, 0, table.size_on(self._card), self._stream))
        _checked(cuda.cuStreamSynchronize(self._stream))

    def launch(self, module: int, launch: Launch) -> None:
        loaded = self._modules[module]
        if launch.kernel not in loaded.functions:
            handle = _checked(cuda.cuModuleGetFunction(loaded.handle, launch.kernel.encode()))
            loaded.functions[launch.kernel] = Function(handle, loaded.probed.kernels[launch.kernel], self._card)
        loaded.functions[launch.kernel].launch(launch, self._stream)
        cuda.cuLaunchKernel(self._sweeper, self._card.sms, 1, 1, 32, 1, 1, 0, self._stream, 0, 0)
        self._running = launch, loaded.probed

    def wait(self, seconds: float) -> Ending | None:
        began = time.monotonic()
        while (status := cuda.cuStreamQuery(self._stream)[0]) == _NOT_READY:
            waited = time.monotonic() - began
            # While a fault is being dumped everything stands still, just as in a hang.
            if waited >= seconds and not self._messages.pass_on():
                return None
            if waited > _SPIN_S:
                time.sleep(0.0005)
        status = cuda.cuStreamSynchronize(self._stream)[0] or status  # which passes on the kernel's `printf`
        # The driver writes the dump, lets the stream end as if all were well, and only then fails.
        if self._messages.pass_on() or self._dump.exists():
            status = status or self._late_error()
        _libc.fflush(None)
        self._messages.pass_on()
        if not status:
            return Ending(0)
        self._faulted = True
        launch, module = self._running
        return Ending(None, faults.describe_fault(int(status), self._dump, [launch], [], [module]))

    def now(self) -> float:
        return time.monotonic()

    def read_table(self, offset: int, size: int) -> NDArray[np.uint8] | None:
        if not self._faulted:
            return self._download(self._table + offset, size)
        # A context whose kernel has died can copy nothing more.
        if self._table_handle is None:
            return None
        self._reader = self._reader or OutsideReader(0, table.size_on(self._card))
        self._reader.ready(READER_START_S)
        data = self._reader.read(self._table_handle, offset, size, is_table=True)
        return None if data is None else np.frombuffer(data, np.uint8)

    def write_table(self, offset: int, data: bytes) -> bool:
        return self._upload(self._table + offset, data)

    def runnable_lanes(self) -> None:
        return None

    def symbols(self, module: int) -> Sequence[Allocation]:
        return self._modules[module].symbols

    def read_memory(self, address: int, size: int) -> bytes | None:
        data = self._download(address, size)
        return None if data is None else data.tobytes()

    def notes(self) -> Sequence[str]:
        return [NO_THREADS_AFTER_FAULT] if self._faulted and self._table_handle is None else []

    def _late_error(self) -> Any:
        deadline = time.monotonic() + _LATE_ERROR_S
        while not (status := cuda.cuStreamQuery(self._stream)[0]) and time.monotonic() < deadline:
            time.sleep(0.001)
        return status or cuda.CUresult.CUDA_ERROR_UNKNOWN

    def _download(self, address: int, size: int) -> NDArray[np.uint8] | None:
        data = np.empty(size, np.uint8)
        status = cuda.cuMemcpyDtoHAsync(data, address, size, self._side)[0] or cuda.cuStreamSynchronize(self._side)[0]
        return None if status else data

    def _upload(self, address: int, data: bytes) -> bool:
        status = cuda.cuMemcpyHtoDAsync(address, data, len(data), self._side)[0]
        return not (status or cuda.cuStreamSynchronize(self._side)[0])


def _checked(result: tuple[Any, ...]) -> Any:
    if result[0]:
        raise SetupError(f"The GPU cannot be used: the driver reports {result[0].name}.")
    return result[-1]
