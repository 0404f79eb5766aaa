"""cuBLAS's handles, statuses and copies."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum

from cudadbg._cpu import messages
from cudadbg._cpu.codes import CudaFailure
from cudadbg._cpu.runtime.api.copies import DEVICE_TO_HOST, HOST_TO_DEVICE, memcpy, memcpy_2d
from cudadbg._cpu.runtime.api.registry import Implementation, implements, put, put_int
from cudadbg._cpu.runtime.context import Call


class Status(IntEnum):
    SUCCESS = 0
    NOT_INITIALIZED = 1
    ALLOC_FAILED = 3
    INVALID_VALUE = 7
    ARCH_MISMATCH = 8
    MAPPING_ERROR = 11
    EXECUTION_FAILED = 13
    INTERNAL_ERROR = 14
    NOT_SUPPORTED = 15
    LICENSE_ERROR = 16


_NAMES: dict[int, bytes] = {each: f"CUBLAS_STATUS_{each.name}".encode() for each in Status}
_TEXTS: dict[int, bytes] = {
    Status.SUCCESS: b"success",
    Status.NOT_INITIALIZED: b"the library was not initialized",
    Status.INVALID_VALUE: b"an unsupported value or parameter was passed to the function",
    Status.MAPPING_ERROR: b"an access to GPU memory space failed",
    Status.EXECUTION_FAILED: b"the function failed to launch on the GPU",
    Status.NOT_SUPPORTED: b"the requested functionality is not supported",
}
_UNKNOWN = b"<unknown>"


class BlasFailure(Exception):
    def __init__(self, status: Status, detail: str) -> None:
        self.status, self.detail = status, detail


@dataclass
class Handle:
    stream: int = 0
    modes: dict[str, int] = field(default_factory=dict)  # by the name that their two calls share

    @property
    def has_device_scalars(self) -> bool:
        return bool(self.modes.get("PointerMode"))


def routine(*names: str, on_cuda_error: Status = Status.EXECUTION_FAILED) -> Callable[[Implementation], Implementation]:
    """Its arguments come signed, and its failures are statuses, which `cudaGetLastError` knows nothing of."""

    def register(function: Implementation) -> Implementation:
        @implements(*(f"cublas{name}" for name in names), needs_device=False)
        def run(call: Call, *words: int) -> int:
            call.name = call.name.removesuffix("_v2")
            try:
                function(call, *(ctypes.c_int64(word).value for word in words))
            except (BlasFailure, CudaFailure) as failure:
                status = failure.status if isinstance(failure, BlasFailure) else on_cuda_error
                if not call.context.executor.fault:
                    error, stack = _NAMES[status].decode(), call.context.stack()
                    call.context.send(
                        messages.Failed(call.thread, call.name, int(status), error, failure.detail, stack, None)
                    )
                return status
            return Status.SUCCESS

        return function

    return register


def check(condition: object, detail: str) -> None:
    if not condition:
        raise BlasFailure(Status.INVALID_VALUE, detail)


def at_least(least: int, **values: int) -> None:
    for name, value in values.items():
        check(value >= least, f"{name} is {value:,}, and must be at least {least:,}")


def handle_of(call: Call, number: int) -> Handle:
    try:
        return call.context.find(number, Handle)
    except CudaFailure as failure:
        raise BlasFailure(Status.NOT_INITIALIZED, str(failure.detail)) from None


@routine("Create_v2", on_cuda_error=Status.NOT_INITIALIZED)
def create(call: Call, result: int) -> None:
    call.raise_any_fault()
    put(result, call.context.keep(Handle()))


@routine("Destroy_v2")
def destroy(call: Call, handle: int) -> None:
    handle_of(call, handle)
    call.context.drop(handle)
    if not call.context.capturing:
        call.wait_for_device()


@routine("GetVersion_v2", on_cuda_error=Status.INVALID_VALUE)
def version(call: Call, _handle: int, result: int) -> None:
    put_int(result, call.context.job.version // 1000 * 10_000)


@routine("SetStream_v2")
def set_stream(call: Call, handle: int, stream: int) -> None:
    handle_of(call, handle).stream = stream


@routine("GetStream_v2", on_cuda_error=Status.INVALID_VALUE)
def get_stream(call: Call, handle: int, result: int) -> None:
    put(result, handle_of(call, handle).stream)


@routine("SetPointerMode_v2", "SetMathMode", "SetAtomicsMode")
def set_mode(call: Call, handle: int, mode: int) -> None:
    modes, name = handle_of(call, handle).modes, call.name.removeprefix("cublasSet")
    check(mode in range(32 if name == "MathMode" else 2), f"{mode} is not a cublas{name}_t")
    modes[name] = mode


@routine("GetPointerMode_v2", "GetMathMode", "GetAtomicsMode", on_cuda_error=Status.INVALID_VALUE)
def get_mode(call: Call, handle: int, result: int) -> None:
    put_int(result, handle_of(call, handle).modes.get(call.name.removeprefix("cublasGet"), 0))


@routine("SetWorkspace_v2")
def set_workspace(call: Call, handle: int, workspace: int, _size: int) -> None:
    handle_of(call, handle)
    check(workspace % 256 == 0, "the workspace is not aligned to 256 bytes")


@implements("cublasGetStatusName", "cublasGetStatusString", needs_device=False)
def describe_status(call: Call, status: int) -> int | None:
    if status:
        call.context.send(messages.Checked(call.thread, status))
    name = _NAMES.get(status, _UNKNOWN)
    text = name if call.name == "cublasGetStatusName" else _TEXTS.get(status, name)
    return ctypes.cast(ctypes.c_char_p(text), ctypes.c_void_p).value


@routine("SetMatrix", "GetMatrix", "SetMatrixAsync", "GetMatrixAsync", on_cuda_error=Status.MAPPING_ERROR)
def copy_matrix(
    call: Call, rows: int, cols: int, size: int, a: int, lda: int, b: int, ldb: int, stream: int | None = None
) -> None:
    at_least(0, rows=rows, cols=cols)
    at_least(1, elemSize=size, lda=lda, ldb=ldb)
    call.raise_any_fault()
    kind = HOST_TO_DEVICE if call.name.startswith("cublasSet") else DEVICE_TO_HOST
    if cols <= 1 or rows == lda == ldb:
        memcpy(call, b, a, rows * cols * size, kind, stream)
    else:
        memcpy_2d(call, b, ldb * size, a, lda * size, rows * size, cols, kind, stream)


@routine("SetVector", "GetVector", "SetVectorAsync", "GetVectorAsync", on_cuda_error=Status.MAPPING_ERROR)
def copy_vector(call: Call, n: int, size: int, x: int, incx: int, y: int, incy: int, stream: int | None = None) -> None:
    at_least(0, n=n)
    at_least(1, incx=incx, incy=incy)
    copy_matrix(call, 1, n, size, x, incx, y, incy, stream)
