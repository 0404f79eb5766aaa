"""The list of a run's launches, and what can be said about them without having seen them hang."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Literal

from cudadbg._causes.prevolta import prevolta_notes
from cudadbg._options import Schedule
from cudadbg._report.model import LaunchRecord, Record
from cudadbg._symbols.kernels import Catalogue
from cudadbg._target.worker import Launch, LaunchCount

Unfinished = tuple[Launch, Literal["running", "queued", "faulted"]]

_MOST_NOTES = 3
_MOST_REMEMBERED = 256
# Launches from Python come many to a second.
_notes: dict[tuple[int, Launch], list[str]] = {}


def record_launches(
    record: Record,
    counts: Sequence[LaunchCount],
    catalogue: Catalogue,
    states: Sequence[Unfinished],
    schedule: Schedule,
) -> None:
    """`states` has those that have not finished; the first that fits counts."""
    record.launches = _launch_records(counts, catalogue, states)
    if record.verdict == "finished" and schedule == "independent":
        record.notes = [*record.notes, *_older_gpu_notes(counts, catalogue)]


def added_up(launches: Iterable[LaunchRecord]) -> list[LaunchRecord]:
    """Those of several processes."""
    alike: dict[object, LaunchRecord] = {}
    for each in launches:
        alike.setdefault((each.kernel, each.grid, each.block), dataclasses.replace(each, count=0)).count += each.count
    return list(alike.values())


def _launch_records(
    counts: Sequence[LaunchCount], catalogue: Catalogue, states: Sequence[Unfinished]
) -> list[LaunchRecord]:
    records = []
    for each in counts:
        launch, kernel = each.launch, catalogue.by_symbol(each.launch.kernel)
        name = catalogue.name_of(launch.kernel)
        record = LaunchRecord(
            name, launch.grid, launch.block, each.count, launch.cluster, launch.shared_bytes, launch.cooperative
        )
        record.state = next((state for other, state in states if _shape(other) == _shape(launch)), "finished")
        record.probed = bool(kernel and kernel.is_understood)
        if kernel:
            record.registers, record.plain_registers = kernel.info.registers, kernel.info.plain_registers
        records.append(record)
    return records


def _older_gpu_notes(counts: Sequence[LaunchCount], catalogue: Catalogue) -> list[str]:
    found = []
    for each in counts:
        if (
            (kernel := catalogue.by_symbol(each.launch.kernel))
            and not kernel.module.sources.keys().isdisjoint(kernel.info.polls_in)
            and kernel.module.language == "cuda"
        ):
            if len(_notes) > _MOST_REMEMBERED:
                _notes.clear()
            if (key := (kernel.info.key, each.launch)) not in _notes:
                _notes[key] = list(prevolta_notes(kernel, each.launch))
            found += _notes[key]
    return list(dict.fromkeys(found))[:_MOST_NOTES]


def _shape(launch: Launch) -> tuple[object, ...]:
    return launch.kernel, launch.grid, launch.block
