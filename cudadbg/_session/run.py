"""Follows one run to its end."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from cudadbg._options import Schedule
from cudadbg._process.interrupts import deferred_interrupts
from cudadbg._report import roles
from cudadbg._report.model import Record, Source, Status
from cudadbg._session import endings
from cudadbg._session.findings import record_findings
from cudadbg._session.launches import Unfinished, record_launches
from cudadbg._session.values import record_values
from cudadbg._session.watcher import OutOfTime, Overdue, Watcher
from cudadbg._symbols.module import symbols_of
from cudadbg._target.checks import Checking
from cudadbg._target.clock import Ended
from cudadbg._target.history import Journalled
from cudadbg._target.worker import Ending, Worker


def watch(
    worker: Worker,
    *,
    timeout: float | None,
    schedule: Schedule,
    on_status: Callable[[Status], None] | None = None,
    time_limit: float | None = None,
) -> Record:
    """Ends the worker, whatever happens. An interrupt gives a record too."""
    record = Record("timeout", worker.card.backend, device=worker.card.name)
    watcher = Watcher(worker, timeout, time_limit, schedule, on_status)
    unfinished: list[Unfinished] = []
    try:
        # A second interrupt gives up on the details.
        with contextlib.suppress(KeyboardInterrupt):
            unfinished = _follow(record, watcher)
            record_values(record, worker, watcher.catalogue, [launch for launch, _ in unfinished])
    finally:
        with contextlib.suppress(KeyboardInterrupt), deferred_interrupts():
            worker.end()
            for module in worker.modules():
                symbols_of(module).cancel()
    record.focus = roles.focus_of(record)
    record.notes = [*worker.notes(), *watcher.notes]
    record_launches(record, worker.launches(), watcher.catalogue, unfinished, schedule)
    if isinstance(worker, Checking):
        record_findings(record, worker.checkup(), watcher.catalogue, worker if isinstance(worker, Journalled) else None)
    sources = {
        each.name: Source(each.name, each.text, module.language)
        for module in worker.modules()
        for each in module.sources.values()
    }
    record.sources = list(sources.values())
    return record


def _follow(record: Record, watcher: Watcher) -> list[Unfinished]:
    """Gives the launches that did not finish, with their states."""
    hang = overdue = None
    try:
        try:
            hang = watcher.until_hung()
        except Overdue as late:
            overdue, record.elapsed = late.launch, late.seconds
        except OutOfTime:
            watcher.notes.append(f"The program was stopped at its time limit of {watcher.time_limit:g} s.")
        except KeyboardInterrupt:
            record.interrupted = True
        watcher.clock.between_slices = None
        host = hang.host if hang else watcher.worker.host()
        if hang:
            endings.record_hang(record, watcher, hang)
        else:
            endings.record_timeout(record, watcher, overdue, host)
    except Ended as ended:
        return _record_ending(record, watcher, ended.ending)
    seen = {(each.kernel.info.symbol, each.snapshot.residents.grid) for each in watcher.trackers}
    pending = {work.id for work in host.pending} if host else set()
    states: list[Unfinished] = [
        (
            work.launch,
            "running" if (work.launch.kernel, work.launch.grid) in seen or pending.isdisjoint(work.after) else "queued",
        )
        for work in (host.pending if host else ())
        if work.launch
    ]
    return sorted(states, key=lambda pair: pair[1] == "queued")


def _record_ending(record: Record, watcher: Watcher, ending: Ending) -> list[Unfinished]:
    record.verdict, record.exit_code, record.interrupted, record.elapsed = "finished", ending.exit_code, False, None
    if not ending.fault:
        return []
    if ending.fault.kind == "time-limit":
        return [(launch, "running") for launch in endings.record_time_limit(record, watcher, ending.fault)]
    endings.record_fault(record, watcher, ending.fault)
    return [(ending.fault.launch, "faulted")] if ending.fault.launch else []
