"""A wait for a phase of an mbarrier."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from cudadbg._causes import facts
from cudadbg._causes.facts import Fact
from cudadbg._causes.past import Past
from cudadbg._causes.waits import reads
from cudadbg._causes.waits.absence import about_absent
from cudadbg._causes.waits.base import Link
from cudadbg._causes.waits.polls import PollWait

_COUNT = (1 << 20) - 1
_BYTES = 1 << 21


class MbarrierState(NamedTuple):
    expected: int
    pending: int
    bytes: int  # negative if more arrived than were announced
    phase: int

    @property
    def arrived(self) -> int:
        return self.expected - self.pending


def decode(word: int) -> MbarrierState | None:
    """The layout is not documented; this one was measured on Hopper. A word that does not fit it gives None."""
    expected, pending = -(word >> 1) & _COUNT, -(word >> 43) & _COUNT
    outstanding = (_BYTES // 2 - (word >> 21)) % _BYTES - _BYTES // 2
    return MbarrierState(expected, pending, outstanding, word >> 63) if pending <= expected and expected else None


class MbarrierWait(PollWait):
    kind = "mbarrier"

    @property
    def key(self) -> Hashable:
        return self.wanted.address, self.thread.row

    @property
    def is_sync(self) -> bool:
        return True

    @cached_property
    def state(self) -> MbarrierState | None:
        return decode(self.wanted.value or 0)

    def follow(self) -> Link | None:
        if self.state and self.state.bytes and not self.state.pending:
            return None
        return self.find_writer(strangers=False)

    def subject(self) -> Iterable[Fact]:
        name, state = reads.name_of(self.thread, self.wanted), self.state
        parity = self.wanted.awaited if "parity" in self.wanted.poll.access.instruction.mods else None
        is_pipeline = any(not each.user and each.file in ("pipeline", "pipeline.h") for each in self.place.frames)
        if not state:
            return [facts.Phase(name, parity, is_pipeline=is_pipeline)]
        return [facts.Phase(name, parity, state.phase, state.expected, state.arrived, state.bytes, is_pipeline)]

    def study(self, past: Past) -> Iterator[Fact]:
        if self.absent:
            yield about_absent(self, self.absent, past)
            return
        if not self.link and not (self.state and self.state.bytes):
            yield from self.exited_neighbours()
        yield from self.about_value(past)
