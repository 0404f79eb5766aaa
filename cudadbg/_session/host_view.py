"""The host's side of a report: where each of its threads is, and what each stream runs and has queued."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from cudadbg._proof.host import is_launch_of
from cudadbg._report.model import Frame, HostPlace, QueuedWork, StreamQueue
from cudadbg._state.arguments import Arguments
from cudadbg._state.places import lay_out
from cudadbg._state.stall import Stall
from cudadbg._state.tracker import Tracker
from cudadbg._symbols.kernels import Catalogue
from cudadbg._target.history import HostCall, Journalled, Whereabouts
from cudadbg._target.worker import Frames, HostState, Work, Worker

_MOST_THREADS = 32
_MOST_STREAMS = 32
_MOST_ITEMS = 8


def host_places(
    worker: Worker, host: HostState, catalogue: Catalogue, arguments: Arguments | None, *, only_main: bool = False
) -> list[HostPlace]:
    if not isinstance(worker, Journalled):
        return []
    places = []
    threads = sorted((each for each in host.threads if each.tid), key=lambda each: (not each.is_main, each.tid))
    for thread in threads[: 1 if only_main else _MOST_THREADS]:
        found = worker.whereabouts(thread)
        state = found.activity or ("running" if thread.state == "active" else thread.state)
        word = arguments.name_of(*found.polls[0]) if arguments and found.polls else None
        places.append(HostPlace(state, own_frames(catalogue, found.frames), found.call, word, thread.is_main))
    return places


def stream_queues(
    worker: Worker, host: HostState, catalogue: Catalogue, trackers: Sequence[Tracker], stalls: Sequence[Stall]
) -> list[StreamQueue]:
    calls, by_stream = worker.host_calls() if isinstance(worker, Journalled) else (), defaultdict(list)
    for work in host.pending:
        by_stream[work.stream].append(work)
    pending, unseen, queues = (
        {work.id for work in host.pending},
        sorted(trackers, key=lambda each: each.snapshot.residents.launch),
        [],
    )
    for works in list(by_stream.values())[:_MOST_STREAMS]:
        queue = StreamQueue([], max(len(works) - _MOST_ITEMS, 0))
        for work in works[:_MOST_ITEMS]:
            is_next = pending.isdisjoint(work.after)
            tracker = next(
                (
                    each
                    for each in unseen
                    if is_next and is_launch_of(work.launch, each.kernel, each.snapshot.residents)
                ),
                None,
            )
            unseen = [each for each in unseen if each is not tracker]
            call = _call_of(work, calls)
            place = worker.place_of(call) if call and isinstance(worker, Journalled) else Whereabouts()
            name = catalogue.name_of(work.launch.kernel) if work.launch else place.call or work.call
            queue.items.append(
                QueuedWork(
                    name,
                    "running" if tracker else "next" if is_next else "queued",
                    own_frames(catalogue, place.frames),
                    _lines(tracker, stalls) if tracker else [],
                )
            )
        queues.append(queue)
    return queues


def own_frames(catalogue: Catalogue, frames: Frames) -> list[Frame]:
    return list(dict.fromkeys(frame for path, line in frames if (frame := catalogue.frame(path, line)).user))


def _call_of(work: Work, calls: Sequence[HostCall]) -> HostCall | None:
    """Only the latest call from each place is kept, so an earlier one is placed only if there is no other."""
    kernel = work.launch and work.launch.kernel
    alike = [
        each
        for each in calls
        if (
            each.kernel == kernel
            if kernel
            else (each.address, each.size) == (work.writes or (0, 0)) and not each.kernel
        )
    ]
    later = [each for each in alike if each.order >= work.id]
    return next((each for each in later if each.order == work.id), later[0] if len(later) == 1 else None)


def _lines(tracker: Tracker, stalls: Sequence[Stall]) -> list[Frame]:
    """A stall knows more, and is what the table of threads shows."""
    known = next(
        (each.layout for each in stalls if each.residents.identity == tracker.snapshot.residents.identity), None
    )
    layout = known or lay_out(tracker.kernel, tracker.snapshot, tracker.spinning)
    places = [each for each in layout.occupied() if not each.is_entry]
    return list(dict.fromkeys(own[0] for place in places if (own := [each for each in place.frames if each.user])))
