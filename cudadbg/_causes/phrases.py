"""The words that diagnoses share."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cudadbg._analysis.evaluate import Dim3, Mask
from cudadbg._causes.facts import Line
from cudadbg._report import ranges
from cudadbg._report.model import Frame, Ranges
from cudadbg._state.groups import runs, spans_of
from cudadbg._state.stall import Stall
from cudadbg._symbols.kernels import Catalogue
from cudadbg._target.worker import Frames

_MOST_RANGES = 3
_MOST_CALLS = 4  # that a label names


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def verb(count: int, plural: str) -> str:
    return plural if count != 1 else {"are": "is", "have": "has"}.get(plural, f"{plural}s")


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def listed(items: Sequence[str], most: int | None = None) -> str:
    if most and len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else items[0]


def numbered(noun: str, values: Ranges, shape: Dim3 | None = None) -> str:
    """Such as "block 3", "threads 0-31", "block (2,1,0)" or "40 blocks"."""
    count = ranges.size(values)
    if shape and shape[1:] != (1, 1):
        return (
            f"{noun} ({','.join(map(str, ranges.coordinates(values[0][0], shape)))})"
            if count == 1
            else counted(count, noun)
        )
    if len(values) > _MOST_RANGES:
        return counted(count, noun)
    return f"{noun}{'s' * (count > 1)} {listed([f'{low}-{high}' if high > low else str(low) for low, high in values])}"


def lanes(mask: int) -> str:
    return numbered("lane", runs(np.flatnonzero([mask >> lane & 1 for lane in range(32)])))


def block_name(stall: Stall, block: int) -> str:
    return numbered(stall.kernel.block_noun, [(block, block)], stall.residents.grid)


def thread_name(stall: Stall, block: int, thread: int) -> str:
    return f"{numbered('thread', [(thread, thread)], stall.residents.block)} of {block_name(stall, block)}"


def who(stall: Stall, threads: Mask) -> str:
    residents, noun = stall.residents, stall.kernel.block_noun
    spans = spans_of(residents.blocks, threads)
    blocks = numbered(noun, ranges.blocks_of(spans), residents.grid)
    named = numbered("thread", spans[0].threads, residents.block)
    several = ranges.size(spans[0].blocks) > 1
    if len(spans) > 1 or (several and (named[0].isdigit() or ranges.size(spans[0].threads) == residents.block_size)):
        return f"{counted(int(threads.sum()), 'thread')} of {blocks}"
    return f"{counted(int(threads.sum()), 'thread')} ({named} of {blocks})" if several else f"{named} of {blocks}"


def line_of(catalogue: Catalogue, frames: Sequence[Frame]) -> Line:
    own = list({(each.file, each.line): each for each in frames if each.user}.values())
    return Line(catalogue.line(frames), tuple(own[:_MOST_CALLS]))


def host_line(catalogue: Catalogue, frames: Frames, *, calls: bool = False) -> Line | None:
    """The innermost of the user's own, and with `calls` the one that called it."""
    own = [frame for path, line in frames if (frame := catalogue.frame(path, line)).user]
    return line_of(catalogue, own[: 1 + calls]) if own else None


def duration(seconds: float) -> str:
    for unit, size in (("years", 365 * 86400), ("days", 86400), ("hours", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{float(f'{seconds / size:.2g}'):,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"
