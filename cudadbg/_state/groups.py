"""Folds a launch's threads into the groups of a report."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from cudadbg._analysis.evaluate import Mask
from cudadbg._report import ranges, roles
from cudadbg._report.model import Ranges, Span, State, ThreadGroup
from cudadbg._state.places import Layout, Place
from cudadbg._state.residents import Residents
from cudadbg._state.snapshot import Snapshot
from cudadbg._symbols.kernels import user_frame

_MOST_COUNTERS = 4096


def runs(values: NDArray[np.integer]) -> Ranges:
    """Sorted numbers as ranges."""
    ends = np.flatnonzero(np.diff(values) != 1)
    firsts, lasts = np.concatenate((values[:1], values[ends + 1])), np.concatenate((values[ends], values[-1:]))
    return list(zip(firsts.tolist(), lasts.tolist(), strict=True))


def spans_of(blocks: NDArray[np.int64], threads: Mask, most: int | None = None) -> list[Span]:
    """A span for each set of blocks in which the same threads are chosen."""
    alike: dict[bytes, list[int]] = {}
    packed = np.packbits(threads, axis=1)
    for row in np.flatnonzero(packed.any(axis=1)).tolist():
        alike.setdefault(packed[row].tobytes(), []).append(row)
    return [
        Span(runs(blocks[rows])[:most], runs(np.flatnonzero(threads[rows[0]]))[:most])
        for rows in list(alike.values())[:most]
    ]


def merged_places(layout: Layout) -> Iterator[tuple[list[Place], Mask]]:
    alike: dict[object, list[Place]] = {}
    for place in layout.occupied():
        alike.setdefault(place.label, []).append(place)
    for places in alike.values():
        yield places, np.logical_or.reduce([layout.members(place) for place in places])


def live_group(snapshot: Snapshot, places: list[Place], threads: Mask, most: int | None) -> ThreadGroup:
    """With `most`, its spans are cut short and it has no counters."""
    chain = [] if all(place.is_entry for place in places) else places[0].frames
    frame, passes = user_frame(chain), snapshot.passes[threads]
    file, line = (frame.file, frame.line) if frame else (None, None)
    group = ThreadGroup(places[0].state, line, len(passes), file, chain)
    group.role = "faulted" if group.state == "faulted" else None
    group.spans = spans_of(snapshot.residents.blocks, threads, most)
    group.exact = any(place.exact for place in places)
    low, high = int(passes.min()), int(passes.max())
    if high or places[0].loop:
        group.passes = low, high
        group.counters = passes.tolist() if most is None and low != high and len(passes) <= _MOST_COUNTERS else []
    return group


def finished_blocks(resident: NDArray[np.int64], started: int) -> Ranges:
    return [(low + 1, high - 1) for low, high in pairwise([-1, *resident.tolist(), started]) if high - low > 1]


def absent_groups(residents: Residents, started: int, waiting: Mask, most: int | None) -> list[ThreadGroup]:
    """The threads that have exited, and those that have not started. `waiting` are such threads in resident blocks."""
    size, blocks = residents.block_size, residents.blocks
    gone = ~residents.live & ~waiting
    gone[:, size:] = False
    done = finished_blocks(blocks, started)
    unstarted = [(started, residents.grid_size - 1)] if started < residents.grid_size else []
    groups = []
    kinds: list[tuple[State, Ranges, Mask]] = [("exited", done, gone), ("not-started", unstarted, waiting)]
    for state, whole, partial in kinds:
        if count := ranges.size(whole) * size + int(partial.sum()):
            spans = [*([Span(whole[:most], [(0, size - 1)])] if whole else []), *spans_of(blocks, partial, most)]
            groups.append(ThreadGroup(state, None, count, spans=spans))
    return groups


def whole_launch(state: State, blocks: int, threads: int) -> ThreadGroup:
    return ThreadGroup(state, None, blocks * threads, spans=[Span([(0, blocks - 1)], [(0, threads - 1)])])


def in_reading_order(groups: Iterable[ThreadGroup]) -> list[ThreadGroup]:
    return sorted(groups, key=lambda each: (roles.rank(each), each.line is None, each.file or "", each.line or 0))


def between_blocks(done: int, blocks: int, size: int) -> list[ThreadGroup]:
    """The threads of a launch that has no block on the device."""
    parts: list[tuple[State, int, int]] = [("exited", 0, done), ("not-started", done, blocks)]
    return [
        ThreadGroup(state, None, (end - start) * size, spans=[Span([(start, end - 1)], [(0, size - 1)])])
        for state, start, end in parts
        if end > start
    ]
