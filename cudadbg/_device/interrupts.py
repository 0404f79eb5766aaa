"""Decides when Ctrl-C takes effect. Only the main thread is ever interrupted, so in another these do nothing."""

from __future__ import annotations

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from types import FrameType


class _Gate:
    """Stands before the handler that was there. Nested blocks share one, which spares them two system calls."""

    def __init__(self, handler: Callable[[int, FrameType | None], object]) -> None:
        self.handler = handler
        self.holds = 0
        self.is_waiting = False
        self.deaf_for = self._deaf_until = 0.0

    def __call__(self, number: int = signal.SIGINT, _frame: FrameType | None = None) -> None:
        self.is_waiting = self.holds > 0
        if not self.is_waiting and time.monotonic() >= self._deaf_until:
            self._deaf_until = time.monotonic() + self.deaf_for
            self.handler(number, None)


@contextlib.contextmanager
def _gate() -> Iterator[_Gate]:
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield _Gate(signal.default_int_handler)  # which nothing calls
    elif isinstance(handler, _Gate):
        yield handler
    else:
        try:
            signal.signal(signal.SIGINT, gate := _Gate(handler))
            yield gate
        finally:
            signal.signal(signal.SIGINT, handler)


@contextlib.contextmanager
def deferred_interrupts() -> Iterator[None]:
    """Holds Ctrl-C back until the block ends. For short steps that must not be left half done."""
    with _gate() as gate:
        gate.holds += 1
        try:
            yield
        finally:
            gate.holds -= 1
            if gate.is_waiting:
                gate()


@contextlib.contextmanager
def spaced_interrupts(seconds: float) -> Iterator[None]:
    """Lets Ctrl-C through, and then drops any that follow within that time."""
    with _gate() as gate:
        gate.deaf_for = seconds
        yield
