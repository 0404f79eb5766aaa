"""What the views rely on in a record, beyond the types of its fields."""

from __future__ import annotations

import math
from collections.abc import Iterator

from cudadbg._report import ranges
from cudadbg._report.model import Dim3, Ranges, Record, Span, ThreadGroup

_LARGEST = 2**80  # above any count of threads or passes, and far below where a float overflows
_LARGEST_BLOCK = 1024
_MOST_RANKS = 2**20
_LARGEST_GRID = 2**63


def problems(record: Record) -> Iterator[str]:
    """Each way in which the record contradicts itself. Later checks assume that the earlier ones passed."""
    grid, block = record.grid, record.block
    if not all(_is_amount(time) for time in (record.elapsed, record.stalled_at)):
        yield "`elapsed` or `stalled_at` is out of range"
    if (grid is None) != (block is None):
        yield "it has only one of `grid` and `block`"
    if grid is None or block is None:
        if any(group.count for group in record.threads):
            yield "it has threads but no `grid` and `block`"
        blocks = threads = 0
    else:
        if not _is_shape(grid, _LARGEST_GRID) or not _is_shape(block, _LARGEST_BLOCK):
            yield f"no launch has grid {grid} and block {block}"
        blocks, threads = math.prod(grid), math.prod(block)

    for index, group in enumerate(record.threads):
        yield from (f"`threads[{index}]` {text}" for text in _group_problems(group, blocks, threads))
        if group.spans and sum(map(ranges.span_size, group.spans)) != group.count:
            yield f"`threads[{index}]` lists other threads than it counts"
    counted = sum(group.count for group in record.threads)
    if record.threads and counted != blocks * threads:
        yield f"its groups count {counted:,} threads, but the launch has {blocks * threads:,}"

    if (focus := record.focus) and not any(ranges.holds(g.spans, focus.block, focus.thread) for g in record.threads):
        yield "`focus` is not one of its threads"

    for index, sample in enumerate(record.timeline):
        if not all(
            map(_is_amount, (sample.time, sample.blocks_done, sample.blocks_running, sample.blocks_not_started))
        ):
            yield f"`timeline[{index}]` has a number out of range"
        for group in sample.threads:
            yield from (f"a group of `timeline[{index}]` {text}" for text in _group_problems(group, blocks, threads))

    for node in record.graph.nodes:
        if not _is_amount(node.count) or not _spans_fit(node.spans, blocks, threads):
            yield f"node {node.id} of `graph` lists threads that are not in the launch"
    known = {node.id for node in record.graph.nodes}
    if len(known) != len(record.graph.nodes):
        yield "two nodes of `graph` have one id"
    if any(edge.waiter not in known or edge.provider not in known for edge in record.graph.edges):
        yield "an edge of `graph` names a node that it does not have"

    if not all(_is_amount(launch.count) and _is_amount(launch.shared_bytes) for launch in record.launches):
        yield "`launches` has a number out of range"
    for process in record.processes:
        if not all(not each.ranks or _ranges_fit(each.ranks, _MOST_RANKS) for each in process.collectives):
            yield f"process {process.pid} is in a group whose ranks are out of order or out of range"
    for buffer in record.buffers:
        if len(buffer.data) > buffer.size:
            yield f"the buffer {buffer.name!r} has more data than its size"


def _group_problems(group: ThreadGroup, blocks: int, threads: int) -> Iterator[str]:
    if not all(map(_is_amount, (group.count, group.rate, group.since, *(group.passes or ()), *group.counters))):
        yield "has a number out of range"
    if not _spans_fit(group.spans, blocks, threads):
        yield "lists threads that are out of order or not in the launch"
    if not all(step.chain for step in group.steps):
        yield "has a step with no line"
    if group.counters and len(group.counters) != group.count:
        yield "does not have one counter for each thread"


def _is_amount(number: float | None) -> bool:
    return number is None or 0 <= number < _LARGEST


def _is_shape(shape: Dim3, largest: int) -> bool:
    return min(shape) >= 1 and math.prod(shape) <= largest


def _spans_fit(spans: list[Span], blocks: int, threads: int) -> bool:
    return all(_ranges_fit(span.blocks, blocks) and _ranges_fit(span.threads, threads) for span in spans)


def _ranges_fit(pairs: Ranges, limit: int) -> bool:
    previous = -1
    for first, last in pairs:
        if not previous < first <= last < limit:
            return False
        previous = last
    return bool(pairs)
