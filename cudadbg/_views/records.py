"""The threads and buffers of a report as Python data."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import repeat
from typing import TYPE_CHECKING, Any

from cudadbg._errors import UsageError
from cudadbg._report import ranges
from cudadbg._report.model import Buffer, Record, ThreadGroup
from cudadbg._views.states import by_interest, is_live

if TYPE_CHECKING:
    from numpy.typing import NDArray


def group_records(record: Record) -> list[dict[str, Any]]:
    return [
        _shared_fields(group)
        | {
            "count": group.count,
            "blocks": ranges.blocks_of(group.spans),
            "threads": ranges.union(pair for span in group.spans for pair in span.threads),
            "least_passes": group.passes[0] if group.passes else None,
            "most_passes": group.passes[1] if group.passes else None,
            "rate": group.rate,
            "advancing": group.advancing,
        }
        for group in by_interest(record.threads)
    ]


def thread_records(record: Record) -> list[dict[str, Any]]:
    """One record for each resident thread. There can be 2**30 of the others, so they are left out."""
    rows: list[dict[str, Any]] = []
    for group in record.threads:
        if not is_live(group.state) or group.state == "unknown":
            continue
        if len(rows) + group.count > 2**22:
            raise UsageError("This launch has too many live threads to list one by one. Use threads().")
        shared = _shared_fields(group)
        places = sorted(
            (block, thread)
            for span in group.spans
            for block in ranges.members(span.blocks)
            for thread in ranges.members(span.threads)
        )
        counters: Iterable[int | None] = group.counters or repeat(ranges.counter_of(group, 0, 0))
        rows += [
            {"block": block, "thread": thread, "warp": thread // ranges.WARP, "lane": thread % ranges.WARP}
            | shared
            | {"passes": passes}
            for (block, thread), passes in zip(places, counters, strict=False)
        ]
    return sorted(rows, key=lambda row: (row["block"], row["thread"]))


def _shared_fields(group: ThreadGroup) -> dict[str, Any]:
    function = next((frame.function for frame in group.chain if frame.user), None)
    return {"state": group.state, "file": group.file, "line": group.line, "function": function, "role": group.role}


def as_array(buffer: Buffer) -> NDArray[Any]:
    """A read-only, flat view of the buffer. One whose type NumPy lacks comes as bytes."""
    import numpy as np

    scalar = np.sctypeDict.get(buffer.dtype, np.uint8)
    dtype = np.dtype(scalar if issubclass(scalar, np.number | np.bool_) else np.uint8)
    return np.frombuffer(buffer.data, dtype, count=len(buffer.data) // dtype.itemsize)
