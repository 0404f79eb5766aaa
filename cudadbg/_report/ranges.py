"""Sets of block or thread numbers, kept as sorted, disjoint, inclusive ranges."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator

from cudadbg._report.model import Dim3, Ranges, Span, ThreadGroup

WARP = 32


def size(ranges: Ranges) -> int:
    return sum(last - first + 1 for first, last in ranges)


def members(ranges: Ranges) -> Iterator[int]:
    for first, last in ranges:
        yield from range(first, last + 1)


def contains(ranges: Ranges, value: int) -> bool:
    after = bisect_right(ranges, value, key=lambda pair: pair[0])
    return after > 0 and value <= ranges[after - 1][1]


def count_below(ranges: Ranges, value: int) -> int:
    return sum(min(last + 1, value) - first for first, last in ranges if first < value)


def union(pairs: Iterable[tuple[int, int]]) -> Ranges:
    merged: Ranges = []
    for first, last in sorted(pairs):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(last, merged[-1][1]))
        else:
            merged.append((first, last))
    return merged


def from_values(values: Iterable[int]) -> Ranges:
    return union((value, value) for value in values)


def intersection(left: Ranges, right: Ranges) -> Ranges:
    common: Ranges = []
    i = j = 0
    while i < len(left) and j < len(right):
        first, last = max(left[i][0], right[j][0]), min(left[i][1], right[j][1])
        if first <= last:
            common.append((first, last))
        if left[i][1] < right[j][1]:
            i += 1
        else:
            j += 1
    return common


def span_size(span: Span) -> int:
    return size(span.blocks) * size(span.threads)


def blocks_of(spans: Iterable[Span]) -> Ranges:
    return union(pair for span in spans for pair in span.blocks)


def threads_in_block(spans: Iterable[Span], block: int) -> Ranges:
    return union(pair for span in spans if contains(span.blocks, block) for pair in span.threads)


def holds(spans: Iterable[Span], block: int, thread: int) -> bool:
    return any(contains(span.blocks, block) and contains(span.threads, thread) for span in spans)


def overlap(left: list[Span], right: list[Span]) -> list[Span]:
    parts = (Span(intersection(a.blocks, b.blocks), intersection(a.threads, b.threads)) for a in left for b in right)
    return [span for span in parts if span.blocks and span.threads]


def without(spans: list[Span], block: int, thread: int) -> list[Span]:
    def less(pairs: Ranges, value: int) -> Ranges:
        return [*intersection(pairs, [(-1, value - 1)]), *intersection(pairs, [(value + 1, pairs[-1][1] + 1)])]

    parts = []
    for span in spans:
        if holds([span], block, thread):
            parts += [Span(less(span.blocks, block), span.threads), Span([(block, block)], less(span.threads, thread))]
        else:
            parts.append(span)
    return [span for span in parts if span.blocks and span.threads]


def counter_of(group: ThreadGroup, block: int, thread: int) -> int | None:
    """One thread's loop passes, where the group keeps them."""
    if not group.counters:
        return group.passes[0] if group.passes and group.passes[0] == group.passes[1] else None
    return group.counters[position_of(group.spans, block, thread)]


def position_of(spans: list[Span], block: int, thread: int) -> int:
    """In order of block and then thread."""
    before = sum(count_below(span.blocks, block) * size(span.threads) for span in spans)
    return before + count_below(threads_in_block(spans, block), thread)


def coordinates(number: int, shape: Dim3) -> Dim3:
    return number % shape[0], number // shape[0] % shape[1], number // (shape[0] * shape[1])


def linear(index: Dim3, shape: Dim3) -> int:
    return index[0] + shape[0] * (index[1] + shape[1] * index[2])
