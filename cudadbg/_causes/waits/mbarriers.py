"""A wait for a phase of an mbarrier."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

from cudadbg._causes import fixes, phrases
from cudadbg._causes.waits.absence import not_resident
from cudadbg._causes.waits.base import Finding, Link, Subject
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

    @property
    def is_begun(self) -> bool:
        """Whether its phase has had some of what it needs, which makes it the likelier fault in a cycle."""
        return bool(self.state and (self.state.bytes or self.state.arrived))

    def follow(self) -> Link | None:
        if self.state and self.state.bytes and not self.state.pending:
            return None
        return self.find_writer(strangers=False)

    def aim(self) -> str:
        has_parity = "parity" in self.wanted.poll.access.instruction.mods and self.wanted.awaited is not None
        return f"at the mbarrier {self.name}{f' with parity {self.wanted.awaited}' if has_parity else ''}"

    def subject(self) -> Subject:
        if not (state := self.state):
            return Subject(self.name, "the phase to complete")
        actual = f"{state.arrived} arrived, {state.bytes:,} bytes pending, phase parity {state.phase}"
        return Subject(self.name, phrases.counted(state.expected, "arrival"), actual)

    def facts(self) -> list[str]:
        if not (state := self.state):
            return []
        told = f"Its current phase, of parity {state.phase}, has {state.arrived} of {self.subject().expected}"
        if state.bytes > 0:
            told += f", and is {state.bytes:,} bytes short"
        elif state.bytes:
            told += f", and {-state.bytes:,} bytes more than were announced"
        return [f"{told}."]

    def fix(self) -> str:
        state = self.state
        if state and state.bytes:
            return "make the bytes given to expect_tx equal the bytes that the copies move."
        if any(not frame.user and frame.file in ("pipeline", "pipeline.h") for frame in self.place.frames):
            return "have every thread commit each stage that it acquires and release each that it waits for, or quit()."
        if state and state.arrived and state.phase:  # so an earlier phase has completed with this count
            return "make every side go through the same number of phases, and let one that leaves early drop out."
        if state and state.arrived:
            return (
                "have each thread that it counts arrive in every phase, on every path, or drop out as it leaves. "
                f"If a phase should get only {state.arrived}, initialise it with that."
            )
        return fixes.PARITY

    def finding(self) -> Finding:
        if self.absent:
            return not_resident(self, self.absent)
        details = [self.statement(), "No thread that could complete the phase is left."]
        gone = self.stall.rows(self.thread.row) & ~self.stall.residents.live & ~self.stall.waiting_to_start
        gone[:, self.stall.residents.block_size :] = False
        if gone.any() and not (self.state and self.state.bytes):
            have = phrases.verb(int(gone.sum()), "have")
            details.append(phrases.sentence(f"{phrases.who(self.stall, gone)} {have} exited"))
        return Finding(
            "mbarrier-incomplete", f"the mbarrier {self.name} never completes its phase.", details, self.fix()
        )
