"""Device `printf`. A GPU holds the text back until the host synchronises, which decides its place in the output."""

from __future__ import annotations

import time
from collections.abc import Callable

_MOST_BYTES = 1 << 20
_LONGEST_S = 1.0


class Printer:
    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write = write
        self._held = bytearray()
        self._since = 0.0

    @property
    def holds_text(self) -> bool:
        return bool(self._held)

    def add(self, text: bytes) -> None:
        if not self._held:
            self._since = time.monotonic()
        self._held += text
        if len(self._held) > _MOST_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._held:
            self._write(bytes(self._held))
            self._held.clear()

    def flush_if_old(self) -> None:
        if time.monotonic() - self._since > _LONGEST_S:
            self.flush()
