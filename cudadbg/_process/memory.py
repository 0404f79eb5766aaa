"""Memory to share with a child."""

from __future__ import annotations

import ctypes
import os

from cudadbg._errors import SetupError


def shared_memory(size: int = 0) -> int:
    """The descriptor of a zeroed file in memory, for `mmap` and `pass_fds`. It has no name to leave behind."""
    # Not `os.memfd_create`, which the Pythons of conda and uv are built without.
    descriptor = int(ctypes.CDLL(None, use_errno=True).memfd_create(b"cudadbg", 1))
    if descriptor < 0:
        raise SetupError(f"Cannot create shared memory: {os.strerror(ctypes.get_errno())}.")
    os.ftruncate(descriptor, size)
    return descriptor
