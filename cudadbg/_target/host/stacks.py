"""Asks a thread of the worker where it is. It mirrors stacks.h, and never asks one that a signal would disturb."""

from __future__ import annotations

import ctypes
import platform
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudadbg._target.history import Whereabouts
from cudadbg._target.host.lines import HostLines
from cudadbg._target.host.spinning import polled_words
from cudadbg._target.host.threads import STACK_SIGNAL, caught_signals, thread_status
from cudadbg._target.worker import Allocation, Frames, HostThread

STACK = np.dtype([("count", "u8"), ("frames", "u8", 32)])
_STEP = np.dtype([("counter", "u8"), ("registers", "u8", 16)])
_COUNTS = [(name, "u8") for name in ("asked", "answered", "wants_steps", "step_count", "wakes_at")]
SAMPLE = np.dtype([*_COUNTS, ("stack", STACK), ("steps", _STEP, 400)])

_PATIENCE_S = 0.25
_IS_X86 = platform.machine() == "x86_64"
_TGKILL = 234 if _IS_X86 else 131
# System calls that go on after the handler: read, poll, sched_yield, nanosleep, wait4 and futex.
_RESUMED = {"0", "7", "24", "35", "61", "202"} if _IS_X86 else set()
_READ, _CLOCK_SLEEP = "0", "230"


def offsets_of(stack: Any) -> tuple[int, ...]:
    return tuple(stack["frames"][: int(stack["count"])].tolist())


class Sampler:
    def __init__(self, lines: HostLines, python_frames: Callable[[], Frames | None] = lambda: None) -> None:
        """An interpreter's own stack has none of the user's lines, so `python_frames` comes first."""
        self._lines, self._python_frames = lines, python_frames
        self._last: dict[int, tuple[Frames, str | None]] = {}

    def locate(
        self, pid: int, sample: NDArray[Any], thread: HostThread, allocations: Sequence[Allocation]
    ) -> Whereabouts:
        status, is_free = thread_status(pid, thread.tid), thread.state == "active" and not thread.call
        is_asleep, steps = status.get("State", "R")[0] == "S", sample["steps"][:0]
        # While it finishes a sleep inside the handler, it is where it last was.
        if not int(status.get("SigBlk", "0"), 16) >> STACK_SIGNAL - 1 & 1:
            self._last.pop(thread.tid, None)
            wakes_at, wants_steps = _may_ask(pid, thread, status), is_free and not is_asleep
            if wakes_at is not None and _ask(
                pid, thread.tid, sample, wants_steps and self._python_frames() is None, wakes_at
            ):
                python = self._python_frames()
                self._last[thread.tid] = (
                    self._lines.of(offsets_of(sample["stack"])) if python is None else (python, None)
                )
                steps = sample["steps"][: int(sample["step_count"])].copy()
        frames, call = self._last.get(thread.tid, ((), None))
        if not is_free:
            return Whereabouts(frames, call or thread.call)
        if is_asleep:
            return Whereabouts(frames, activity="sleeping")
        words = polled_words(self._lines.binary, steps, allocations) if len(steps) == len(sample["steps"]) else ()
        return Whereabouts(frames, call, "spinning" if words else "running", words)


def _may_ask(pid: int, thread: HostThread, status: dict[str, str]) -> int | None:
    """None if it may not. Otherwise the address of the time until which it sleeps, or 0."""
    if not status or STACK_SIGNAL not in caught_signals(pid):
        return None
    if thread.state == "waiting" or status["State"][0] == "R":  # CUDA's own waits go on after a signal
        return 0
    try:
        number, *arguments = Path(f"/proc/{pid}/task/{thread.tid}/syscall").read_text().split()
        if number == _READ and Path(f"/proc/{pid}/fd/{int(arguments[0], 16)}").is_socket():
            return None  # it may have a time limit, and then is not resumed
    except (OSError, ValueError):
        return None
    if _IS_X86 and number == _CLOCK_SLEEP:
        return 0 if arguments[1] == "0x0" else int(arguments[2], 16)
    return 0 if number in _RESUMED else None


def _ask(pid: int, tid: int, sample: NDArray[Any], wants_steps: bool, wakes_at: int) -> bool:
    if sample["asked"] and not sample["answered"] and thread_status(pid, int(sample["asked"])):
        return False  # another thread may yet write its answer
    sample["asked"], sample["wants_steps"], sample["wakes_at"], sample["answered"] = tid, wants_steps, wakes_at, 0
    ctypes.CDLL(None).syscall(_TGKILL, pid, tid, int(STACK_SIGNAL))
    deadline = time.monotonic() + _PATIENCE_S
    while not sample["answered"] and time.monotonic() < deadline:
        time.sleep(0.001)
    return bool(sample["answered"])
