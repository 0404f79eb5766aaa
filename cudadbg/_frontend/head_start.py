"""Does what the first run of a process needs later, while it waits for the driver and the compiler."""

from __future__ import annotations

import contextlib
import functools
import importlib
import threading
from collections.abc import Callable, Iterator

from cudadbg._errors import CudadbgError


def _in_background(job: Callable[[], object]) -> threading.Thread:
    def attempt() -> None:
        with contextlib.suppress(CudadbgError):  # the run repeats the step, and reports it
            job()

    thread = threading.Thread(target=attempt, name="cudadbg-head-start", daemon=True)
    thread.start()
    return thread


@functools.cache
def load_watchdog() -> None:
    _in_background(lambda: importlib.import_module("cudadbg._session.run"))


@contextlib.contextmanager
def preparing_device(backend: str) -> Iterator[None]:
    """Builds the device's native library, which takes seconds on a new machine, beside the block."""
    thread = _preparation(backend)
    yield
    thread.join()


@functools.cache
def _preparation(backend: str) -> threading.Thread:
    def prepare() -> None:
        if backend == "gpu":
            from cudadbg._gpu.card import find_card
            from cudadbg._gpu.job import build_observer

            if card := find_card():
                build_observer(card)
        else:
            from cudadbg._cpu.host_library import build_runtime

            build_runtime()

    return _in_background(prepare)
