"""Describes a kernel's death, from the driver's error code and its core dump."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from cudadbg._artifacts import ProbedModule
from cudadbg._gpu.coredump import read_core_dump
from cudadbg._target.worker import Fault, FaultKind, Frames, Launch

_Meaning = tuple[FaultKind, str]

_ILLEGAL: _Meaning = "illegal-address", "an access to an illegal address"
_MISALIGNED: _Meaning = "misaligned-address", "an access to an address that is not a multiple of its size"
_ASSERT: _Meaning = "assert", "an assertion failed"
_STACK: _Meaning = "illegal-address", "a thread overflowed its stack"
_SPACE: _Meaning = "illegal-address", "an instruction was given an address in the wrong kind of memory"
_JUMP: _Meaning = "illegal-address", "a call or jump to an illegal address"
_TRAP: _Meaning = "trap", "a trap, or an illegal instruction"
_UNTOLD: _Meaning = "trap", "a kernel died, and the driver did not tell why"
# By CUresult.
_ERRORS: dict[int, _Meaning] = {
    700: _ILLEGAL,
    702: ("time-limit", "the driver ended the kernel, because this GPU limits how long one may run"),
    710: _ASSERT,
    714: _STACK,
    715: _TRAP,
    716: _MISALIGNED,
    717: _SPACE,
    718: _JUMP,
    719: _TRAP,
    721: ("trap", "a block exited without freeing its tensor memory"),
}
# By CUDBGException_t, which says more.
_EXCEPTIONS: dict[int, _Meaning] = {
    **dict.fromkeys((1, 10, 14), _ILLEGAL),
    **dict.fromkeys((2, 3, 9, 19), _STACK),
    **dict.fromkeys((6, 11), _MISALIGNED),
    5: ("illegal-address", "an access outside the block's shared memory or the thread's local memory"),
    7: _SPACE,
    8: _JUMP,
    12: _ASSERT,
    17: ("illegal-address", "an access outside the cluster's shared memory"),
    18: ("illegal-address", "an access to the shared memory of a block that has exited or not started"),
}


def describe_fault(
    code: int,
    dump: Path,
    running: Sequence[Launch],
    earlier: Sequence[Launch],
    modules: Iterable[ProbedModule],
    adopt: Callable[[Frames], Frames] = lambda frames: frames,
) -> Fault:
    """`running` may have been under way. `earlier` is newest first, since a kernel can end before its fault is told."""
    kind, message = _ERRORS.get(code, _UNTOLD)
    if kind == "time-limit" or (death := read_core_dump(dump)) is None:
        return Fault(kind, message, _only(running or earlier[:1]))
    kind, message = _EXCEPTIONS.get(death.exception, _ERRORS.get(code, _TRAP))

    def fits(launch: Launch) -> bool:
        shape = (death.launch.grid, death.launch.block) if death.launch else (launch.grid, launch.block)
        return death.kernel in (None, launch.kernel) and shape == (launch.grid, launch.block)

    suspects = list(filter(fits, running)) or list(filter(fits, earlier))[:1]
    frames = adopt(_as_in_ptx(death.frames, modules))
    return Fault(kind, message, _only(suspects) or death.launch, frames, death.exact, death.block, death.thread)


def _only(launches: Sequence[Launch]) -> Launch | None:
    """Without its arguments, if it is not known which of several it was."""
    if len(set(launches)) > 1:
        launches = [dataclasses.replace(launch, parameters=None) for launch in launches]
    return launches[0] if len(set(launches)) == 1 else None


def _as_in_ptx(frames: Frames, modules: Iterable[ProbedModule]) -> Frames:
    """The assembler splits each path in two."""
    spellings = {os.path.normpath(path): path for module in modules for path in module.sources}
    return tuple((spellings.get(os.path.normpath(path), path), line) for path, line in frames)
