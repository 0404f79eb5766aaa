"""What passes between the launcher and its worker process. Array contents go through shared memory, the arena."""

from __future__ import annotations

from typing import NamedTuple

from cudadbg._errors import CudadbgError
from cudadbg._target.checks import Checkup
from cudadbg._target.worker import Ending, Launch

IPC_HANDLE_BYTES = 64


class Region(NamedTuple):
    """Memory that a kernel's pointers lead into."""

    offset: int  # in the arena, or in the shared allocation
    size: int
    handle: bytes | None = None  # the CUDA IPC handle of the shared allocation


class Pointer(NamedTuple):
    at: int  # where in the kernel's parameters its address goes
    region: int
    offset: int


class Request(NamedTuple):
    launch: Launch
    regions: list[Region]
    pointers: list[Pointer]


class Progress(NamedTuple):
    ending: Ending | None
    notes: list[str]
    checkup: Checkup | None = None  # of this launch


class SharingRefused(CudadbgError):
    """The worker cannot map the caller's device memory, which must then be copied through the host."""
