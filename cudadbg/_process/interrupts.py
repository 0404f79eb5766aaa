"""Decides when Ctrl-C takes effect. Only the main thread is ever interrupted, so in another these do nothing."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import FrameType


class _Gate:
    """Stands before the handler that was there, and holds interrupts back inside a `with` block."""

    def __init__(self, handler: Callable[[int, FrameType | None], object], deaf_for: float) -> None:
        self._handler, self._deaf_for = handler, deaf_for
        self._deaf_until = 0.0
        self._holds = 0
        self._is_waiting = False

    def __call__(self, _number: int = signal.SIGINT, _frame: FrameType | None = None) -> None:
        self._is_waiting = self._holds > 0
        if not self._is_waiting and time.monotonic() >= self._deaf_until:
            self._deaf_until = time.monotonic() + self._deaf_for
            self._handler(signal.SIGINT, None)

    def __enter__(self) -> None:
        self._holds += 1

    def __exit__(self, *_: object) -> None:
        self._holds -= 1
        if self._is_waiting:
            self()


# Nested blocks share one gate: changing the handler for each would be a fifth of a launch's cost.
_installed: _Gate | None = None


@contextlib.contextmanager
def spaced_interrupts(seconds: float) -> Iterator[None]:
    """Lets Ctrl-C through, and then drops any that follow within that time."""
    global _installed
    if _installed or not _is_main_thread():
        yield
        return
    handler = signal.getsignal(signal.SIGINT)  # which a job in the background ignores
    try:
        _installed = _Gate(handler if callable(handler) else signal.default_int_handler, seconds)
        if callable(handler):
            signal.signal(signal.SIGINT, _installed)
        yield
    finally:
        _installed = None
        if callable(handler):
            signal.signal(signal.SIGINT, handler)


def interrupted_by(*numbers: signal.Signals) -> AbstractContextManager[None]:
    """Makes these signals act as Ctrl-C does, unless they are ignored, as under nohup."""
    return _handled_by(lambda *given: (_installed or signal.default_int_handler)(*given), *numbers)


def forwarded_to(pid: int) -> AbstractContextManager[None]:
    """Passes on the signals by which a scheduler asks a job to save its work, unless the caller handles them."""

    def forward(number: int, _frame: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)

    return _handled_by(forward, signal.SIGUSR1, signal.SIGUSR2)


@contextlib.contextmanager
def _handled_by(handler: Callable[[int, FrameType | None], object], *numbers: signal.Signals) -> Iterator[None]:
    heeded = [each for each in numbers if _is_main_thread() and signal.getsignal(each) == signal.SIG_DFL]
    for each in heeded:
        signal.signal(each, handler)
    try:
        yield
    finally:
        for each in heeded:
            signal.signal(each, signal.SIG_DFL)


def deferred_interrupts() -> AbstractContextManager[None]:
    """Holds Ctrl-C back until the block ends. For short steps that must not be left half done."""
    if not _is_main_thread():
        return contextlib.nullcontext()
    return _installed or _behind_a_new_gate()


@contextlib.contextmanager
def _behind_a_new_gate() -> Iterator[None]:
    with spaced_interrupts(0), _installed or contextlib.nullcontext():
        yield


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
