"""Has the driver write a core dump when a kernel dies, and follows it while it does."""

from __future__ import annotations

import re
from pathlib import Path

# An empty kernel. After one whose warps exited before their fault was noticed, it cannot end until the dump exists.
SWEEPER = "cudadbg_sweep"
SWEEPER_PTX = f".version 6.3 .target sm_75 .address_size 64 .visible .entry {SWEEPER}() {{ ret; }}"

_SKIPPED = ("nonrelocated_elf_images", "global_memory", "shared_memory", "local_memory", "constbank_memory", "abort")
_MESSAGE = re.compile(r"Starting GPU coredump generation.*\n?")


class Dumping:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.announced = False  # the file appears only when it is complete, which can take seconds
        self.environment = {
            "CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "1",
            "CUDA_COREDUMP_FILE": str(folder / "core.%p"),
            "CUDA_COREDUMP_GENERATION_FLAGS": ",".join(f"skip_{part}" for part in _SKIPPED),
        }

    def path(self, pid: int) -> Path:
        return self._folder / f"core.{pid}"

    def sift(self, stderr: str) -> str:
        """Notes the driver's message and takes it out: the user asked for no dump, and will find none."""
        rest, found = _MESSAGE.subn("", stderr)
        self.announced |= bool(found)
        return rest
