"""The part that each thread has in a run's ending, and the thread to look at first. Every view takes both from here."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from cudadbg._report import ranges
from cudadbg._report.model import FORMAT, Focus, Frame, Record, Role, Span, Step, ThreadGroup

# The roles that a cause is about, the most telling first.
LEADING: tuple[Role, ...] = ("faulted", "root", "holder")
TOOK = "took the lock"

_TOOK_IN_FORMAT_1 = re.compile(r"took it on line (\d{1,9})(?: of (\S+))?")


def rank(group: ThreadGroup) -> int:
    return LEADING.index(group.role) if group.role in LEADING else len(LEADING)


def group_of(groups: Iterable[ThreadGroup], block: int, thread: int) -> ThreadGroup | None:
    return next((group for group in groups if ranges.holds(group.spans, block, thread)), None)


def focus_of(record: Record) -> Focus | None:
    """Unless the record names one: a thread of the wait that the cause describes, or else the most telling."""
    if record.focus:
        return record.focus
    roots = [span for group in record.threads if group.role == "root" for span in group.spans]
    named = (ranges.overlap(node.spans, roots) for node in record.graph.nodes if node.root)
    return next(map(_first, filter(None, named)), None) or most_telling(record, record.threads)


def most_telling(record: Record, groups: list[ThreadGroup]) -> Focus | None:
    blamed = record.cause.lines[:1] if record.cause else []

    def order(group: ThreadGroup) -> tuple[object, ...]:
        absent = group.state == "not-started", group.state == "exited"
        place = group.line is None, group.file or "", group.line or 0
        return rank(group), absent, group.line not in blamed, not group.advancing, place

    best = min((group for group in groups if group.spans), key=order, default=None)
    return _first(best.spans) if best else None


def _first(spans: list[Span]) -> Focus:
    return Focus(*min((span.blocks[0][0], span.threads[0][0]) for span in spans))


def with_holder(groups: list[ThreadGroup], block: int, thread: int, steps: list[Step]) -> list[ThreadGroup]:
    """Gives the thread a group of its own. One that is a root all by itself stays that."""
    if not (group := group_of(groups, block, thread)):
        return groups
    passes = ranges.counter_of(group, block, thread)
    holder = replace(
        group,
        count=1,
        spans=[Span([(block, block)], [(thread, thread)])],
        role="root" if group.role == "root" and group.count == 1 else "holder",
        steps=steps,
        passes=group.passes if passes is None else (passes, passes),
        counters=[],
    )
    rest = replace(group, count=group.count - 1, spans=ranges.without(group.spans, block, thread), counters=[])
    if group.counters and rest.count:
        at = ranges.position_of(group.spans, block, thread)
        rest.counters = group.counters[:at] + group.counters[at + 1 :]
        rest.passes = min(rest.counters), max(rest.counters)
    return [part for each in groups for part in ((rest, holder) if each is group else (each,)) if part.count]


def upgrade(record: Record) -> None:
    """Format 1 has only roots and victims. It names a holder that has exited in its graph."""
    record.format = FORMAT
    for group in record.threads:
        if group.state == "faulted":
            group.role = "faulted"
    nodes = {node.id: node for node in record.graph.nodes}
    for edge in record.graph.edges:
        lock, taker = nodes[edge.waiter], nodes[edge.provider]
        if (lock.kind, taker.kind) == ("lock", "exited") and sum(map(ranges.span_size, taker.spans)) == 1:
            took, one = _TOOK_IN_FORMAT_1.match(edge.label), _first(taker.spans)
            steps = [Step(TOOK, [Frame(took[2] or lock.file or "", int(took[1]))])] if took else []
            record.threads = with_holder(record.threads, one.block, one.thread, steps)
    record.focus = focus_of(record)
