"""Sums up one process of a job, for the table of ranks."""

from __future__ import annotations

from cudadbg._report import ranges
from cudadbg._report.model import Collectives, Frame, Process, Record
from cudadbg._session.host_view import host_places, own_frames, stream_queues
from cudadbg._session.watcher import Watcher
from cudadbg._symbols.kernels import user_frame
from cudadbg._target.ranks import Ranked
from cudadbg._target.worker import Ending


def describe_process(
    watcher: Watcher, ending: Ending | None, record: Record | None = None, *, with_place: bool = True
) -> Process:
    """`record` is the process's own, if the run is being ended. Its main thread's place takes a signal to learn."""
    worker, catalogue = watcher.worker, watcher.catalogue
    assert isinstance(worker, Ranked)
    standing = worker.standing()
    process = Process(worker.pid, standing.rank, launches=sum(each.count for each in worker.launches()))
    process.collectives = [
        Collectives(
            each.group,
            ranges.from_values(each.ranks),
            each.made,
            each.unfinished,
            each.operation,
            own_frames(catalogue, each.frames),
        )
        for each in standing.memberships
    ]
    if ending:
        is_fault = ending.fault and ending.fault.kind != "time-limit"
        process.state, process.exit_code = "faulted" if is_fault else "ended", ending.exit_code
    elif host := worker.host():
        places = (
            record.host if record else host_places(worker, host, catalogue, None, only_main=True) if with_place else []
        )
        process.main = next((each for each in places if each.is_main), None)
        if work := next((each for each in host.pending if each.launch and not each.after), None):
            assert work.launch
            process.kernel, process.is_stalled = catalogue.name_of(work.launch.kernel), watcher.has_lasted(work)
            queues = stream_queues(worker, host, catalogue, watcher.trackers, ()) if with_place else ()
            process.threads_at = [frame for queue in queues for frame in queue.items[0].threads_at]
    if record and record.kernel and record.threads:
        process.kernel, process.threads_at = record.kernel, lines_of_threads(record)
    return process


def lines_of_threads(record: Record) -> list[Frame]:
    return list(dict.fromkeys(filter(None, (user_frame(each.chain) for each in record.threads))))
