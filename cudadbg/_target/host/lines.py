"""Turns addresses in a program's host code into source lines."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Sequence

from cudadbg._ptx.names import base_name, function_name
from cudadbg._target.worker import Frames

_RUNTIME_CALL = re.compile(r"(cuda[A-Z]\w+?)(?:_v\d+)?(?:_pt[sd]{2}|_ptsz)?")


class HostLines:
    def __init__(self, binary: str) -> None:
        self.binary = binary
        self._known: dict[tuple[tuple[int, ...], str | None], tuple[Frames, str | None]] = {}

    def of(self, offsets: Sequence[int], kernel: str | None = None) -> tuple[Frames, str | None]:
        """The file and line of each, with inlined calls, and the function of CUDA's runtime that the program called.

        A launch passes through a host function that is named after its `kernel` and has its line. That one is left out.
        """
        if (key := (tuple(offsets), kernel)) not in self._known:
            self._known[key] = self._look_up(offsets, kernel) if offsets and self.binary else ((), None)
        return self._known[key]

    def _look_up(self, offsets: Sequence[int], kernel: str | None) -> tuple[Frames, str | None]:
        command = ["addr2line", "--inlines", "--functions", "--exe", self.binary, *map(hex, offsets)]
        lines = subprocess.run(command, capture_output=True, text=True, errors="surrogateescape").stdout.splitlines()
        names, places = lines[::2], lines[1::2]
        own = (base_name(function_name(each)) for each in names)
        start = next((at + 1 for at, name in enumerate(own) if kernel and name == base_name(kernel)), 0)
        if not kernel:
            start = max((at + 2 for at, name in enumerate(names) if "__device_stub_" in name), default=0)
        found = (re.fullmatch(r"(.+):([1-9]\d*)(?: \(.*\))?", each) for each in places[start:])
        calls = [call[1] for each in names if (call := _RUNTIME_CALL.fullmatch(each))]
        return tuple((each[1], int(each[2])) for each in found if each), calls[-1] if calls else None
