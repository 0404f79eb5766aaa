"""Keeps the lines that a text names, so that a cause cites exactly those."""

from __future__ import annotations

from collections.abc import Iterable

from cudadbg._causes import phrases
from cudadbg._causes.facts import Line


class Citer:
    def __init__(self) -> None:
        self.lines: dict[tuple[str, int], None] = {}

    def __call__(self, line: Line | None) -> str:
        if not line:
            return "an unknown line"
        self.lines |= dict.fromkeys((each.file, each.line) for each in line.frames)
        return line.label

    def on(self, line: Line | None) -> str:
        """To follow a word, if the line is known."""
        return f" on {self(line)}" if line else ""

    def listed(self, lines: Iterable[Line]) -> str:
        return phrases.listed(list(dict.fromkeys(map(self, lines))))
