"""Follows each wait to the thread that could end it, and on, until the chain stops or closes."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from cudadbg._causes.search import WriterSearch
from cudadbg._causes.waits import reads
from cudadbg._causes.waits.base import Wait
from cudadbg._causes.waits.locks import LockWait, draws_work, is_lock, is_retry, is_search
from cudadbg._causes.waits.loops import LoopWait, expects_old_value
from cudadbg._causes.waits.mbarriers import MbarrierWait
from cudadbg._causes.waits.polls import PollWait
from cudadbg._causes.waits.retries import RetryWait
from cudadbg._causes.waits.syncs import BarrierWait, ParkedWait, WarpWait
from cudadbg._state.places import Place
from cudadbg._state.stall import Stall, Thread

# Limits on work, not on time, so that a diagnosis is repeatable.
_MOST_STEPS = 6000
_MOST_EXAMINED = 30_000_000
_FIRST_STEPS = 48
_SEEDS = 4


@dataclass(eq=False)
class End:
    """One wait with no link to follow, or the waits of a cycle in order."""

    waits: list[Wait]

    @property
    def is_cycle(self) -> bool:
        return self.waits[0].link is not None


class Chains:
    def __init__(self, search: WriterSearch) -> None:
        self.search = search
        self.waits: dict[tuple[Stall, Place, Hashable], Wait] = {}
        self.following: dict[Wait, Wait] = {}
        self.end_of: dict[Wait, End] = {}
        self.seeds = list(dict.fromkeys(self.wait_of(thread) for stall in search.stalls for thread in _seeds(stall)))
        # A long chain usually has a seed near its end, so try them all briefly first.
        for seed in self.seeds:
            self._walk(seed, _FIRST_STEPS)
        for seed in self.seeds:
            if not self.end_of:
                self._walk(seed, _MOST_STEPS)

    @property
    def ends(self) -> list[End]:
        return list(dict.fromkeys(self.end_of.values()))

    def wait_of(self, thread: Thread) -> Wait:
        wait = _wait(reads.unanswered_lane(thread), self.search)
        return self.waits.setdefault((thread.stall, thread.place, wait.key), wait)

    def _walk(self, wait: Wait, steps: int) -> None:
        path: dict[Wait, int] = {}
        while wait not in self.end_of and wait not in path:
            if len(path) >= steps or len(self.waits) > _MOST_STEPS or self.search.examined > _MOST_EXAMINED:
                return
            path[wait] = len(path)
            if wait.link:
                self.following[wait] = self.following.get(wait) or self.wait_of(wait.link.provider)
                wait = self.following[wait]
        end = self.end_of.get(wait) or End(list(path)[path[wait] :])
        self.end_of.update(dict.fromkeys(path, end))


def _seeds(stall: Stall) -> Iterator[Thread]:
    """A few threads of each place: its ends, some between, and those that await the least and the greatest value."""
    for place in sorted(stall.layout.occupied(), key=lambda each: each.loop is None):
        threads = np.flatnonzero(stall.layout.members(place))
        chosen = threads[np.linspace(0, len(threads) - 1, _SEEDS if place.loop else 2).astype(np.intp)].tolist()
        for field in ("awaited", "address") if place.loop and place.loop.polls else ():
            values = stall.polls[field].reshape(-1)[threads]
            chosen += [int(threads[values.argmin()]), int(threads[values.argmax()])]
        yield from (Thread(stall, *divmod(each, stall.layout.index.shape[1])) for each in dict.fromkeys(chosen))


def _wait(thread: Thread, search: WriterSearch) -> Wait:
    place = thread.place
    if not place.loop:
        kinds = {"at-barrier": BarrierWait, "at-warp-sync": WarpWait, "parked": ParkedWait}
        return kinds[place.state](thread, search)  # type: ignore[abstract]
    if (thread.stall, place.loop) in search.surroundings.disturbed:
        return RetryWait(thread, search)
    choices = reads.wanted_by(thread)
    if not choices or is_retry(choices[0]) or expects_old_value(place.loop, choices[0].poll.access):
        return LoopWait(thread, search)
    if is_search(thread, choices[0], search):
        return LoopWait(thread, search)
    if choices[0].poll.access.is_mbarrier:
        return MbarrierWait(thread, search, choices[:1])
    drawn = {each.address for each in choices if draws_work(place.loop, each)}
    choices = [each for each in choices if each.address not in drawn] or choices
    locks = [each for each in choices if is_lock(thread, each, search)]
    wait = LockWait(thread, search, locks[:1]) if locks else PollWait(thread, search, choices)
    is_scan = not locks and place.loop.state and all(each.address is None for each in choices) and not wait.is_sync
    return LoopWait(thread, search) if is_scan and not wait.link and not wait.absent else wait
