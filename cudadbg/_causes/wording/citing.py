"""Keeps the lines that a text names, so that a cause cites exactly those."""

from __future__ import annotations

from collections.abc import Iterable

from cudadbg._causes import phrases
from cudadbg._causes.facts import Line


class Citer:
    def __init__(self, lines: Iterable[tuple[str, int]] = ()) -> None:
        self.lines = dict.fromkeys(lines)

    def __call__(self, line: Line | None) -> str:
        if not line:
            return "an unknown line"
        self.lines |= dict.fromkeys((each.file, each.line) for each in line.frames)
        return line.label

    def inner(self, line: Line) -> str:
        """Without its callers, unless they are cited already."""
        return self(line if self.has(line, 1) else Line(line.label.partition(" (called")[0], line.frames[:1]))

    def has(self, line: Line, skipped: int = 0) -> bool:
        return all((each.file, each.line) in self.lines for each in line.frames[skipped:])

    def on(self, line: Line | None) -> str:
        """To follow a word, if the line is known."""
        return f" on {self(line)}" if line else ""

    def listed(self, lines: Iterable[Line]) -> str:
        return phrases.listed(list(dict.fromkeys(map(self, lines))))
