"""A run's output: passed on as it comes, and kept for the report with the middle cut out if there is too much."""

from __future__ import annotations

import contextlib
import io
import sys
from dataclasses import dataclass, field
from typing import TextIO

from cudadbg._errors import SetupError
from cudadbg._process.child import OnOutput, Stream, readable
from cudadbg._views.notebook.display import in_notebook

# Characters of each stream. A notebook gets fewer, since Jupyter drops faster output and browsers choke on it.
START_KEPT = 16_000_000
START_KEPT_IN_NOTEBOOK = 1_000_000
END_KEPT = 64_000


@dataclass
class _Kept:
    goes_to_cell: bool  # which is shown only what the report keeps
    start: list[str] = field(default_factory=list)
    end: str = ""
    total: int = 0


class Transcript:
    def __init__(self, echo: OnOutput) -> None:
        self._echo = echo
        self._limit = START_KEPT_IN_NOTEBOOK if in_notebook() else START_KEPT
        streams: tuple[Stream, Stream] = ("stdout", "stderr")
        self._kept = {stream: _Kept(in_notebook() and not _real_file(stream)) for stream in streams}

    def write(self, stream: Stream, text: str) -> None:
        kept = self._kept[stream]
        room = self._limit - kept.total
        kept.total += len(text)
        if room > 0:
            kept.start.append(text[:room])
        if len(text) > room:
            kept.end = (kept.end + text[max(room, 0) :])[-END_KEPT:]
        if not kept.goes_to_cell:
            self._echo(stream, text)
            return
        if room > 0:
            self._echo(stream, text[:room])
        if 0 <= room < len(text):
            self._echo(
                "stderr",
                f"\ncudadbg: {stream} has passed {self._limit:,} characters. "
                "Its end will be shown when the run ends or you interrupt it.\n",
            )

    def finish(self) -> tuple[str, str, list[str]]:
        """Passes on what was held back. Returns stdout, stderr, and notes on what was cut."""
        texts, notes = [], []
        for stream, kept in self._kept.items():
            cut = kept.total - self._limit - len(kept.end)
            if cut > 0:
                kept.end = f"\n[... {cut:,} characters cut ...]\n{kept.end}"
                notes.append(
                    f"Output was too long: {cut:,} characters were cut from the middle of {stream}."
                    if kept.goes_to_cell
                    else f"All of {stream} was passed on, but the report's copy lacks {cut:,} characters of its middle."
                )
            if kept.end and kept.goes_to_cell:
                self._echo(stream, kept.end)
            texts.append(readable("".join(kept.start) + kept.end))
        return texts[0], texts[1], notes


def print_output(stream: Stream, text: str) -> None:
    """A file, a pipe or a terminal gets the program's own bytes, and whatever takes only text gets text."""
    if file := _real_file(stream):
        try:
            file.flush()
            data = text.encode(errors="surrogateescape")
            while data:  # under `python -u` a write may be partial
                data = data[file.buffer.write(data) :]
            file.buffer.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise SetupError(f"Cannot write the program's {stream}: {error.strerror}.") from None
        return
    other = getattr(sys, stream)
    encoding = getattr(other, "encoding", None) or "utf-8"
    shown = readable(text).encode(encoding, "backslashreplace").decode(encoding)
    print(shown, end="", file=other, flush=not in_notebook())


def _real_file(stream: Stream) -> TextIO | None:
    file = getattr(sys, stream)
    with contextlib.suppress(ValueError):  # it is in memory, or closed
        if isinstance(file, io.TextIOWrapper) and file.fileno() >= 0:
            return file
    return None
