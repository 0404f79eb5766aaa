"""Turns a program's failed CUDA calls into notes.

Nobody can see whether a program read a call's return value. What can be seen is whether it went on to ask about the
error, with `cudaGetLastError`, `cudaPeekAtLastError`, `cudaGetErrorString` or `cudaGetErrorName`. The notes say that.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

MAX_NOTES = 20

# Answers rather than failures: "not ready", and the runtime's "already unloading" to destructors at exit.
_NOT_FAILURES = frozenset({0, 4, 600})
_LAST_ERROR_CALLS = frozenset({"cudaGetLastError", "cudaPeekAtLastError"})


@dataclass(frozen=True)
class _Failure:
    call: str
    code: int
    error: str
    detail: str | None


class ErrorJournal:
    """Feed it in the order in which things happened. Its memory is bounded however many calls fail."""

    def __init__(self) -> None:
        self._unchecked: dict[_Failure, int] = {}
        self._latest: dict[Hashable, _Failure] = {}
        self._overflow = 0

    def failed(
        self, thread: Hashable, call: str, code: int, error: str, detail: str | None = None, *, times: int = 1
    ) -> None:
        """Record that `call` returned `code`. Leave out calls that only repeat a kernel's fault.

        `call` is as the user would name it: "cudaMemset", or `launch_call(kernel)` for `<<< >>>`. `error` describes the
        code, as in "cudaErrorInvalidValue (invalid argument)". `detail` is a clause that says what was wrong, if known.
        """
        if code in _NOT_FAILURES or call in _LAST_ERROR_CALLS:
            return
        failure = _Failure(call, code, error, detail)
        if failure not in self._unchecked and len(self._unchecked) >= 50 * MAX_NOTES:
            self._overflow += times
            self._latest.pop(thread, None)
            return
        self._unchecked[failure] = self._unchecked.get(failure, 0) + times
        self._latest[thread] = failure

    def checked(self, thread: Hashable, code: int) -> None:
        """Record that the program fetched this error, or its name or text. That covers the thread's latest failure."""
        failure = self._latest.get(thread)
        if failure is None or failure.code != code:
            return
        del self._latest[thread]
        self._unchecked[failure] -= 1
        if not self._unchecked[failure]:
            del self._unchecked[failure]

    def notes(self) -> list[str]:
        failures = list(self._unchecked.items())
        notes = [_note(failure, count) for failure, count in failures[:MAX_NOTES]]
        if more := self._overflow + sum(count for _, count in failures[MAX_NOTES:]):
            notes.append(f"{more:,} more CUDA calls failed.")
        return notes


def launch_call(kernel: str) -> str:
    """How a note names a launch of this kernel."""
    return f"The launch of {kernel}"


def _note(failure: _Failure, count: int) -> str:
    times = f" {count:,} times" if count > 1 else ""
    detail = f": {failure.detail}" if failure.detail else ""
    return f"{failure.call} failed{times} with {failure.error}{detail}. The program did not ask CUDA about this error."
