"""What the worker can tell of how things came to be: the host's calls and stacks, and a replay of the device's work."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from cudadbg._analysis.points import Point
from cudadbg._causes.facts import Line
from cudadbg._causes.phrases import host_line
from cudadbg._proof.host import is_launch_of
from cudadbg._state.stall import Stall
from cudadbg._symbols.kernels import Catalogue, Kernel
from cudadbg._target.history import HostCall, Journalled, Replay, Replayable, Site, ThreadId, Whereabouts, Word
from cudadbg._target.worker import HostState, HostThread, Worker

_MOST_WORDS = 32
_MOST_THREADS = 16


class Watched(NamedTuple):
    """What one wait would like a replay to follow."""

    stall: Stall
    words: Sequence[Word] = ()
    threads: Sequence[ThreadId] = ()


class Past:
    def __init__(
        self, worker: Worker, host: HostState | None, watched: Sequence[Watched] = (), still_for: float | None = None
    ) -> None:
        """A replay needs `still_for`, the time since a thread last got further."""
        self._worker, self._host, self._watched, self._still_for = worker, host or HostState((), ()), watched, still_for
        self._catalogue = Catalogue(worker.modules)
        self._replays: dict[Stall, Replay | None] = {}

    def replay(self, stall: Stall) -> Replay | None:
        if self._still_for is None or not isinstance(self._worker, Replayable):
            return None
        if stall not in self._replays:
            own = [each for each in self._watched if each.stall is stall]
            words = list(dict.fromkeys(word for each in own for word in each.words))[:_MOST_WORDS]
            threads = list(dict.fromkeys(thread for each in own for thread in each.threads))[:_MOST_THREADS]
            self._replays[stall] = self._worker.replay(stall.arguments.launch, words, threads, self._still_for)
        return self._replays[stall]

    @cached_property
    def calls(self) -> Sequence[HostCall]:
        return self._worker.host_calls() if isinstance(self._worker, Journalled) else ()

    def place_of(self, call: HostCall) -> tuple[str, Line | None]:
        """Its name as the program spells it, and its line."""
        place = self._worker.place_of(call) if isinstance(self._worker, Journalled) else Whereabouts()
        return place.call or call.call, host_line(self._catalogue, place.frames)

    @cached_property
    def host_threads(self) -> list[tuple[HostThread, Whereabouts]]:
        worker, threads = (
            self._worker,
            sorted(self._host.threads, key=lambda each: each.state == "idle")[:_MOST_THREADS],
        )
        if not isinstance(worker, Journalled):
            return [(each, Whereabouts(call=each.call)) for each in threads]
        return [(each, worker.whereabouts(each)) for each in threads if each.tid]

    def order_of(self, stall: Stall) -> int:
        """Its place among the host's calls."""
        alike = (each.id for each in self._host.pending if is_launch_of(each.launch, stall.kernel, stall.residents))
        return min(alike, default=0)

    def calls_before(self, stall: Stall, *kinds: str) -> list[HostCall]:
        """In a loop, the latest from a place stands for its others."""
        order = self.order_of(stall)
        return [each for each in self.calls if each.kind in kinds and (each.order < order or each.count > 1)]


def site_of(point: Point) -> Site:
    return Site.of(point.code.name, point.instruction)


def point_of(kernel: Kernel, site: Site) -> Point | None:
    """With the calls that lead there, if only one chain does."""
    found = [each for each in kernel.points if each.code.name == site.function and site_of(each) == site]
    return (found[0] if len(found) == 1 else found[0]._replace(caller=None)) if found else None
