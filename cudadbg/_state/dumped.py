"""Folds the threads of a core dump into the groups of a report."""

from __future__ import annotations

import math
from collections import defaultdict

import numpy as np

from cudadbg._ptx.names import function_name
from cudadbg._report import ranges
from cudadbg._report.model import Frame, Span, State, ThreadGroup
from cudadbg._state.groups import finished_blocks, in_reading_order, spans_of
from cudadbg._state.residency import has_idle_multiprocessors
from cudadbg._symbols.kernels import Catalogue, user_frame
from cudadbg._target.dumps import DumpedLaunch, Spot
from cudadbg._target.worker import Card


def chain_of(spot: Spot, catalogue: Catalogue) -> list[Frame]:
    function = function_name(spot.function)
    return [catalogue.frame(path, line, function if len(spot.frames) == 1 else None) for path, line in spot.frames]


def dumped_groups(dumped: DumpedLaunch, catalogue: Catalogue, card: Card) -> list[ThreadGroup]:
    alike: dict[tuple[State, tuple[Frame, ...]], list[int]] = defaultdict(list)
    for index, spot in enumerate(dumped.spots):
        # One look cannot show that a loop repeats itself, which "spinning" would claim.
        alike["running" if spot.doing == "polling" else spot.doing, tuple(chain_of(spot, catalogue))].append(index)
    groups = []
    for (state, chain), indices in alike.items():
        threads, frame = np.isin(dumped.at, indices), user_frame(chain)
        file, line = (frame.file, frame.line) if frame else (None, None)
        group = ThreadGroup(state, line, int(threads.sum()), file, list(chain))
        group.spans, group.exact = spans_of(dumped.blocks, threads), any(dumped.spots[each].exact for each in indices)
        groups.append(group)
    return in_reading_order([*groups, *_absent(dumped, card)])


def _absent(dumped: DumpedLaunch, card: Card) -> list[ThreadGroup]:
    """Blocks start in order. Those after the last resident one have exited too, if there is room for them."""
    blocks, size = math.prod(dumped.launch.grid), math.prod(dumped.launch.block)
    started = blocks if has_idle_multiprocessors(card, dumped.multiprocessors) else int(dumped.blocks[-1]) + 1
    done, whole = finished_blocks(dumped.blocks, started), [(0, size - 1)]
    parts: list[tuple[State, list[Span]]] = [
        ("exited", [*[Span(done, whole)] * bool(done), *spans_of(dumped.blocks, dumped.at < 0)]),
        ("unknown", [Span([(started, blocks - 1)], whole)] * (started < blocks)),
    ]
    return [ThreadGroup(state, None, sum(map(ranges.span_size, spans)), spans=spans) for state, spans in parts if spans]
