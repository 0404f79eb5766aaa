"""Sums up one process of a job, for the table of ranks."""

from __future__ import annotations

from cudadbg._report import ranges
from cudadbg._report.model import Collectives, Frame, Process, Record
from cudadbg._session.host_view import host_places, own_frames, stream_queues
from cudadbg._session.watcher import Watcher
from cudadbg._symbols.kernels import user_frame
from cudadbg._target.ranks import Ranked
from cudadbg._target.worker import Ending


def describe_process(watcher: Watcher, ending: Ending | None, record: Record | None = None) -> Process:
    """`record` is the process's own, if the run is being ended."""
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
        process.state, process.exit_code = "faulted" if ending.fault else "exited", ending.exit_code
    elif host := worker.host():
        places = record.host if record and record.host else host_places(worker, host, catalogue, None, only_main=True)
        process.main = next((each for each in places if each.is_main), None)
        if launch := next((each.launch for each in host.pending if each.launch and not each.after), None):
            process.kernel = catalogue.name_of(launch.kernel)
            queues = stream_queues(worker, host, catalogue, watcher.trackers, ())
            process.threads_at = [frame for queue in queues for frame in queue.items[0].threads_at]
    if record and record.kernel and record.threads:
        process.kernel, process.threads_at = record.kernel, lines_of_threads(record)
    return process


def lines_of_threads(record: Record) -> list[Frame]:
    return list(dict.fromkeys(filter(None, (user_frame(each.chain) for each in record.threads))))
