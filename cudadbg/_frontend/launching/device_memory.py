"""The caller's own device arrays, reached through the context that CuPy or PyTorch already made."""

from __future__ import annotations

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from typing import Any

from cuda.bindings import driver

from cudadbg._errors import UsageError
from cudadbg._target.launcher.messages import IPC_HANDLE_BYTES

_ORDINAL = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL


def _checked(result: tuple[Any, ...]) -> Any:
    if result[0]:
        raise UsageError(f"A device array cannot be used: CUDA reports {result[0].name} in this process.")
    return result[-1]


def _device_of(address: int) -> int:
    return int(_checked(driver.cuPointerGetAttribute(_ORDINAL, address)))


@functools.cache
def _primary_context(ordinal: int) -> Any:
    return _checked(driver.cuDevicePrimaryCtxRetain(_checked(driver.cuDeviceGet(ordinal))))


@contextlib.contextmanager
def _in_context_of(address: int) -> Iterator[None]:
    _checked(driver.cuCtxPushCurrent(_primary_context(_device_of(address))))
    try:
        yield
    finally:
        driver.cuCtxPopCurrent()


def read(address: int, into: memoryview) -> None:
    with _in_context_of(address):
        _checked(driver.cuCtxSynchronize())  # for the work that its library has queued, on any stream
        _checked(driver.cuMemcpyDtoH(into, address, len(into)))


def write(address: int, data: memoryview) -> None:
    with _in_context_of(address):
        _checked(driver.cuMemcpyHtoD(address, data, len(data)))
        _checked(driver.cuCtxSynchronize())


def share(address: int, size: int) -> tuple[bytes, int] | None:
    """The IPC handle of the allocation and the offset in it. None for memory that cannot be shared, as a pool's."""
    with _in_context_of(address):
        _checked(driver.cuCtxSynchronize())
        status, base, length = driver.cuMemGetAddressRange(address)
        if status or address + size > int(base) + length or _device_of(address) != 0:
            return None
        status, handle = driver.cuIpcGetMemHandle(base)
        if status:
            return None
        return ctypes.string_at(handle.getPtr(), IPC_HANDLE_BYTES), address - int(base)
