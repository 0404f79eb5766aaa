"""Explains why a program's process died: it crashed, or it made a call that the CPU device refuses."""

from __future__ import annotations

import re
import signal

from cudadbg._device.base import Fault
from cudadbg._device.cpu.host_library import Frames
from cudadbg._device.cpu.memory import DEVICE_ADDRESSES
from cudadbg._device.cpu.messages import LastWords
from cudadbg._errors import UnsupportedError

_NEAR_THE_STACK = 1 << 16
_NEAR_NULL = 1 << 16
_MEANINGS = {
    signal.SIGABRT: "the host code aborted",
    signal.SIGFPE: "the host code divided an integer by zero",
    signal.SIGILL: "the host code ran an illegal instruction",
    signal.SIGKILL: "the program was killed, perhaps for lack of memory",
}


def host_crash(number: int, words: LastWords, frames: Frames) -> Fault:
    address = words.address if words.signal == number and number in (signal.SIGSEGV, signal.SIGBUS) else None
    if words.own_thread:
        what = "the CPU device's own thread crashed: host code wrote outside its buffers, or cudadbg has a bug"
    elif address is None:
        what = (
            _MEANINGS.get(signal.Signals(number), "the program was ended") if number < signal.SIGRTMIN else "it ended"
        )
    elif address in DEVICE_ADDRESSES:
        what = "the host code dereferenced a pointer to device memory, which it can reach only through cudaMemcpy"
    elif abs(address - words.stack) < _NEAR_THE_STACK:
        what = "the host code overflowed its stack"
    elif address < _NEAR_NULL:
        what = "the host code dereferenced a null or wild pointer"
    else:
        what = "the host code accessed memory that it does not own"
    name = signal.Signals(number).name if number < signal.SIGRTMIN else f"signal {number}"
    return Fault("host-crash", f"{what} ({name})", frames=frames, exact=bool(frames), address=address)


def refusal(words: LastWords, place: str | None) -> UnsupportedError:
    what = re.sub(r"(_v\d+)?(_pt[sd][sz])?$", "", words.refused.decode())
    where = f" ({place})" if place else ""
    return UnsupportedError(f"The CPU back end cannot run {what}{where}. Use a GPU, with --backend gpu.")
