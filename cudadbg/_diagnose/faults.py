"""The cause of a run that died."""

from __future__ import annotations

from cudadbg._device.base import Fault
from cudadbg._diagnose.kernels import Catalogue
from cudadbg._report.model import Cause, Dim3, ThreadGroup

_FIXES = {
    "illegal-address": "check the index against the buffer's size, and that the pointer is to device memory.",
    "misaligned-address": "keep each access at a multiple of its own size; a cast to a wider type often breaks that.",
}


def fault_cause(fault: Fault, catalogue: Catalogue, threads: list[ThreadGroup]) -> Cause:
    """Without a line from the device, the last one that a running thread published stands in."""
    frames = [frame for path, line in fault.frames if (frame := catalogue.frame(path, line)).user]
    exact = fault.exact and bool(frames)
    if not frames:
        running = [group for group in threads if group.state in ("running", "faulted") and group.line]
        frames = [frame for group in running[:1] for frame in group.chain if frame.user]
    lines = list(dict.fromkeys((frame.file, frame.line) for frame in frames))
    details = []
    if fault.thread is not None and fault.block is not None:
        details.append(f"It happened in thread {_position(fault.thread)} of block {_position(fault.block)}.")
    summary = fault.message if fault.message.endswith((".", "?")) else f"{fault.message}."
    files = [file for file, _ in lines]
    return Cause(
        fault.kind, [line for _, line in lines], summary, "proven", files, details, _FIXES.get(fault.kind), exact
    )


def _position(index: Dim3) -> str:
    return str(index[0]) if index[1:] == (0, 0) else f"({index[0]},{index[1]},{index[2]})"
