"""Asks a thread of the worker where it is. It mirrors stacks.h, and never asks one that a signal would disturb."""

from __future__ import annotations

import ctypes
import platform
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudadbg._target.history import Whereabouts
from cudadbg._target.host.lines import HostLines
from cudadbg._target.host.spinning import polled_words
from cudadbg._target.host.threads import STACK_SIGNAL, caught_signals, thread_status
from cudadbg._target.worker import Allocation, HostThread

STACK = np.dtype([("count", "u8"), ("frames", "u8", 32)])
_STEP = np.dtype([("counter", "u8"), ("registers", "u8", 16)])
_COUNTS = [(name, "u8") for name in ("asked", "answered", "wants_steps", "step_count")]
SAMPLE = np.dtype([*_COUNTS, ("stack", STACK), ("steps", _STEP, 400)])

_PATIENCE_S = 0.25
_IS_X86 = platform.machine() == "x86_64"
_TGKILL = 234 if _IS_X86 else 131
# System calls that go on after the handler: read, poll, sched_yield, nanosleep, wait4 and futex.
_RESUMED = {"0", "7", "24", "35", "61", "202"} if _IS_X86 else set()
_CLOCK_SLEEP = "230"


def offsets_of(stack: Any) -> tuple[int, ...]:
    return tuple(stack["frames"][: int(stack["count"])].tolist())


class Sampler:
    def __init__(self, lines: HostLines) -> None:
        self._lines = lines
        self._last: dict[int, tuple[int, ...]] = {}

    def locate(
        self, pid: int, sample: NDArray[Any], thread: HostThread, allocations: Sequence[Allocation]
    ) -> Whereabouts:
        status, is_free = thread_status(pid, thread.tid), thread.state == "active" and not thread.call
        is_asleep, steps = status.get("State", "R")[0] == "S", sample["steps"][:0]
        # While it finishes a sleep inside the handler, it is where it last was.
        if not int(status.get("SigBlk", "0"), 16) >> STACK_SIGNAL - 1 & 1:
            self._last.pop(thread.tid, None)
            if _may_ask(pid, thread, status) and _ask(pid, thread.tid, sample, is_free and not is_asleep):
                self._last[thread.tid] = offsets_of(sample["stack"])
                steps = sample["steps"][: int(sample["step_count"])].copy()
        frames, call = self._lines.of(self._last.get(thread.tid, ()))
        if not is_free:
            return Whereabouts(frames, call or thread.call)
        if is_asleep:
            return Whereabouts(frames, activity="sleeping")
        words = polled_words(self._lines.binary, steps, allocations) if len(steps) == len(sample["steps"]) else ()
        return Whereabouts(frames, call, "spinning" if words else "running", words)


def _may_ask(pid: int, thread: HostThread, status: dict[str, str]) -> bool:
    if not status or STACK_SIGNAL not in caught_signals(pid):
        return False
    if thread.state == "waiting" or status["State"][0] == "R":  # CUDA's own waits go on after a signal
        return True
    try:
        number, *arguments = Path(f"/proc/{pid}/task/{thread.tid}/syscall").read_text().split()
    except (OSError, ValueError):
        return False
    return number in _RESUMED or (_IS_X86 and number == _CLOCK_SLEEP and arguments[1] == "0x0")  # a relative one


def _ask(pid: int, tid: int, sample: NDArray[Any], wants_steps: bool) -> bool:
    if sample["asked"] and not sample["answered"] and thread_status(pid, int(sample["asked"])):
        return False  # another thread may yet write its answer
    sample["asked"], sample["wants_steps"], sample["answered"] = tid, wants_steps, 0
    ctypes.CDLL(None).syscall(_TGKILL, pid, tid, int(STACK_SIGNAL))
    deadline = time.monotonic() + _PATIENCE_S
    while not sample["answered"] and time.monotonic() < deadline:
        time.sleep(0.001)
    return bool(sample["answered"])
