"""Has the driver write a core dump when a kernel dies or when asked, and follows it while it does."""

from __future__ import annotations

import os
import re
import time
from pathlib import Path

# An empty kernel. After one whose warps exited before their fault was noticed, it cannot end until the dump exists.
SWEEPER = "cudadbg_sweep"
SWEEPER_PTX = f".version 6.3 .target sm_75 .address_size 64 .visible .entry {SWEEPER}() {{ ret; }}"

LONGEST_DUMP_S = 60.0  # it grows with the threads that are resident

_SKIPPED = ("nonrelocated_elf_images", "global_memory", "shared_memory", "local_memory", "constbank_memory", "abort")
_MESSAGE = re.compile(r"Starting GPU coredump generation.*\n?")


class Dumping:
    def __init__(self, folder: Path, *, on_demand: bool = False) -> None:
        self._folder = folder
        self.announced_at = 0.0  # the file can take seconds to appear
        self.environment = {
            "CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "1",
            "CUDA_COREDUMP_FILE": str(folder / "core.%p"),
            "CUDA_COREDUMP_GENERATION_FLAGS": ",".join(f"skip_{part}" for part in _SKIPPED),
        }
        if on_demand:
            self.environment |= {"CUDA_ENABLE_USER_TRIGGERED_COREDUMP": "1", "CUDA_COREDUMP_PIPE": f"{folder}/pipe.%p"}

    @property
    def announced(self) -> bool:
        return bool(self.announced_at) and time.monotonic() - self.announced_at < LONGEST_DUMP_S

    def path(self, pid: int) -> Path:
        return self._folder / f"core.{pid}"

    def ask(self, pid: int) -> bool:
        """Whether the driver has taken the request. It ends the process's kernels once it has written the dump."""
        try:
            with open(os.open(self._folder / f"pipe.{pid}", os.O_WRONLY | os.O_NONBLOCK), "wb", buffering=0) as pipe:
                return bool(pipe.write(b"1"))
        except OSError:
            return False

    def sift(self, stderr: str) -> str:
        """Notes the driver's message and takes it out: the user asked for no dump, and will find none."""
        rest, found = _MESSAGE.subn("", stderr)
        self.announced_at = time.monotonic() if found else self.announced_at
        return rest
