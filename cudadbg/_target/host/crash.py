"""Describes a program's death by a signal, on either device."""

from __future__ import annotations

import re
import signal
import subprocess
from collections.abc import Sequence

from cudadbg._ptx.names import base_name, function_name
from cudadbg._target.worker import Fault, Frames

_NEAR_THE_STACK = 1 << 16
_NEAR_NULL = 1 << 16
_MEANINGS: dict[int, str] = {
    signal.SIGABRT: "the host code aborted",
    signal.SIGFPE: "the host code divided an integer by zero",
    signal.SIGILL: "the host code ran an illegal instruction",
    signal.SIGKILL: "the program was killed, perhaps for lack of memory",
}


def host_crash(
    number: int, address: int | None = None, stack: int = 0, on_device: bool = False, frames: Frames = ()
) -> Fault:
    """`address` is the one that came with the signal, and `on_device` whether it is in device memory."""
    if address is None or number not in (signal.SIGSEGV, signal.SIGBUS):
        address, what = None, _MEANINGS.get(number, "the program was ended")
    elif on_device:
        what = "the host code dereferenced a pointer to device memory, which it can reach only through cudaMemcpy"
    elif abs(address - stack) < _NEAR_THE_STACK:
        what = "the host code overflowed its stack"
    elif address < _NEAR_NULL:
        what = "the host code dereferenced a null or wild pointer"
    else:
        what = "the host code accessed memory that it does not own"
    name = signal.Signals(number).name if number < signal.SIGSYS + 1 else f"signal {number}"
    return Fault("host-crash", f"{what} ({name})", frames=frames, exact=bool(frames), address=address)


def source_lines(binary: str, offsets: Sequence[int], kernel: str | None = None) -> Frames:
    """The file and line of each address, with the calls that were inlined there.

    A launch passes through a host function that is named after its `kernel` and has its line. That one is left out.
    """
    if not offsets:
        return ()
    command = ["addr2line", "--inlines", "--functions", "--exe", binary, *map(hex, offsets)]  # it comes with the linker
    listing = subprocess.run(command, capture_output=True, text=True, errors="surrogateescape").stdout
    frames = re.findall(r"^(.+)\n(.+):([1-9]\d*)(?: \(.*\))?$", listing, re.M)
    if kernel:
        stubs = (frame for frame in frames if base_name(function_name(frame[0])) == base_name(kernel))
        if stub := next(stubs, None):
            frames = frames[frames.index(stub) + 1 :]
    return tuple((path, int(line)) for _, path, line in frames)
