"""Takes each call from the C++ side to the function that implements it, and keeps track of errors."""

from __future__ import annotations

import ctypes
import functools
import threading
from collections.abc import Callable
from typing import Any, NoReturn

from cudadbg._cpu import messages
from cudadbg._cpu.codes import Code, CudaFailure
from cudadbg._cpu.runtime.api import CALLS
from cudadbg._cpu.runtime.context import FAULT_CODES, Call, Context, Refusal

DISPATCH = ctypes.CFUNCTYPE(
    ctypes.c_uint64, ctypes.c_char_p, ctypes.c_int, ctypes.POINTER(ctypes.c_uint64), ctypes.c_int
)
_AT_EXIT_S = 1.0
_UNSYNCHRONISED = (
    "The program ended without waiting for a kernel that prints. On a GPU that output is usually lost: "
    "call cudaDeviceSynchronize() first."
)


class Dispatcher:
    def __init__(self, context: Context, native: ctypes.CDLL, give_up: Callable[[BaseException], NoReturn]) -> None:
        self._context, self._native, self._give_up = context, native, give_up
        self._unchecked: set[int] = set()  # threads
        about_errors: dict[str, Callable[..., int | None]] = {
            "cudaGetLastError": self._last_error,
            "cudaPeekAtLastError": self._last_error,
            "cudaGetErrorName": self._error_text,
            "cudaGetErrorString": self._error_text,
            "exit": self._exit,
        }
        self._calls = {name.encode(): (name, function, needs) for name, (function, needs) in CALLS.items()}
        self._calls |= {name.encode(): (name, function, False) for name, function in about_errors.items()}

    def __call__(self, key: bytes, per_thread_stream: int, arguments: Any, count: int) -> int:
        context, thread = self._context, threading.get_native_id()
        context.in_call[thread] = key.decode()
        try:
            name, function, needs_device = self._calls[key]
            call = Call(context, name, thread, bool(per_thread_stream))
            with context.device.lock:
                if context.device.overlap:
                    context.device.overlap.lift_guard()
                try:
                    if needs_device:
                        call.raise_any_fault()
                        if thread == context.device.host_function_thread:
                            raise CudaFailure(Code.NotPermitted, "a host function in a stream may not call CUDA")
                    return function(call, *arguments[:count]) or 0
                except CudaFailure as failure:
                    return self._fail(call, failure)
                finally:
                    context.device.guard_mapped_memory()
        except Refusal as refusal:
            self._native.cudadbg_refuse(str(refusal).encode())
            raise
        except BaseException as error:
            self._give_up(error)
        finally:
            context.in_call.pop(thread, None)

    def _fail(self, call: Call, failure: CudaFailure) -> int:
        self._context.last_errors[call.thread] = code = int(failure.code)
        if failure.code not in FAULT_CODES.values():
            places = self._context.stack()
            text = ctypes.string_at(self._text("cudaGetErrorString", code)).decode()
            error = f"cudaError{failure.code.name} ({text})"
            self._context.send(
                messages.Failed(call.thread, call.name, code, error, failure.detail, places, call.kernel)
            )
            self._unchecked.add(call.thread)
        return code

    def _last_error(self, call: Call) -> int:
        errors = self._context.last_errors
        code = errors.pop(call.thread, 0) if call.name == "cudaGetLastError" else errors.get(call.thread, 0)
        self._note_check(call, code)
        return code

    def _error_text(self, call: Call, code: int) -> int:
        self._note_check(call, code)
        return self._text(call.name, code)

    def _note_check(self, call: Call, code: int) -> None:
        if code and code != Code.NotReady and call.thread in self._unchecked:
            self._unchecked.remove(call.thread)
            self._context.send(messages.Checked(call.thread, code))

    def _text(self, function: str, code: int) -> int:
        return int(self._cudart[function](ctypes.c_int(code)))

    @functools.cached_property
    def _cudart(self) -> dict[str, Any]:
        library = ctypes.CDLL(self._context.job.cudart)
        library.cudaGetErrorName.restype = library.cudaGetErrorString.restype = ctypes.c_void_p
        return {"cudaGetErrorName": library.cudaGetErrorName, "cudaGetErrorString": library.cudaGetErrorString}

    def _unfinished_kernel(self) -> str | None:
        functions = (task.operation.function for task in self._context.device.pending.values())
        return next((function.name for function in functions if function), None)

    def _exit(self, call: Call, status: int) -> None:
        context, device = self._context, self._context.device
        if self._unfinished_kernel() and not context.executor.fault:
            # A GPU would have got on with them already, and one of them may fault.
            device.wait(call.thread, call.name, list(device.pending.values()), patience=_AT_EXIT_S)
        if not context.executor.fault and (kernel := self._unfinished_kernel()):
            context.send(messages.Note(f"The program ended before {kernel} had finished: nothing waited for it."))
        elif not context.executor.fault and context.printer.holds_text:
            context.send(messages.Note(_UNSYNCHRONISED))
        context.printer.flush()
        context.send_counts()
        context.send_checkup()
        if context.executor.fault:
            context.send(messages.Exiting(status))
            device.lock.__exit__()
            threading.Event().wait()
