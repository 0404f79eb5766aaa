"""Decides whether the launches that stand still are hung, and if that cannot be said, what stands in the way."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from cudadbg._analysis.loops import LoopFacts, is_fixed_address
from cudadbg._options import Schedule
from cudadbg._proof.host import (
    held_back,
    holds_up_program,
    is_launch_of,
    is_self_contained,
    only_waits,
    outsiders_in_reach,
)
from cudadbg._proof.inquiry import Case, Inquirer
from cudadbg._proof.interference import can_interfere
from cudadbg._proof.repetition import advances_for_sure
from cudadbg._state.forecast import time_to_give_up
from cudadbg._state.stall import Stall
from cudadbg._state.tracker import Tracker
from cudadbg._target.clock import Clock
from cudadbg._target.debugging import Watchable
from cudadbg._target.worker import HostState, HostThread, Work, Worker

_LONGEST_INQUIRY_GAP_S = 0.5
_RECHECK_S = 2.0  # of a launch that stands still while the host is busy
_INQUIRY_S = 1.5
_PATIENCE = 512  # passes
_FEW_STATES = 1 << 16
_MOST_PATIENCE = 1 << 24  # for a poll that, say, looks at an abort flag once in so many passes
_DEEP_PASSES_A_SECOND = 16384  # of the launch's age; a deep inquiry slows it, so they come ever more rarely
_LAST_INQUIRY_S = 0.06
_LAST_PATIENCE = 4096


@dataclass(frozen=True)
class Doubt:
    """One thing that keeps a standstill from being called hung."""

    kind: Literal[
        "host-thread",  # `thread` can still act
        "outsider",  # so can `name`
        "other-work",  # queued or running work may yet finish
        "another-order",  # the threads write what they poll, and some order of them might end it
        "gives-up",  # the loop has a limit, which it reaches in about `seconds` if that is known
        "unsettled",  # they have not been watched for long enough
    ]
    thread: HostThread | None = None
    name: str | None = None
    seconds: float | None = None


@dataclass
class Standstill:
    """Launches in which no thread gets further."""

    stalls: list[Stall]
    host: HostState
    queued: list[Work]  # all other pending work; if it is hung, none of this can start
    doubts: tuple[Doubt, ...] = ()

    @property
    def is_hung(self) -> bool:
        return not self.doubts


class Prover:
    def __init__(self, worker: Worker, clock: Clock, schedule: Schedule) -> None:
        self._worker, self._clock = worker, clock
        self.inquirer = Inquirer(worker, clock, schedule)
        self._standstill: Standstill | None = None
        self._next_inquiry = self._inquired_at = self._next_deep_age = self._next_watch = 0.0

    def launch_began(self) -> None:
        self._next_inquiry = self._next_deep_age = self._next_watch = 0.0

    def examine(self, trackers: Sequence[Tracker]) -> Standstill | None:
        """Call it after each snapshot. Between inquiries it repeats its last answer, as the same object."""
        suspects = [each for each in trackers if _may_be_stuck(each)]
        if not suspects:
            self._standstill = None
        elif (host := self._worker.host()) and self._is_due(host):
            for each in suspects:
                each.kernel.symbols.prefetch()
            self._standstill = self._judge(trackers, [each for each in self._inquire(suspects) if each.is_stuck], host)
        return self._standstill

    def last_look(self, trackers: Sequence[Tracker], host: HostState | None) -> Standstill | None:
        """For a run that is about to be stopped. It is quick, and so always leaves a doubt."""
        cases = self.inquirer.inquire(trackers, _LAST_PATIENCE, _LAST_INQUIRY_S)
        if not host or not all(case.has_cycled for case in cases):
            return None
        stalls = [case.stall for case in cases if case.stall]
        doubts = (*_doubts(stalls, host), *_limits(cases)) or (
            Doubt("other-work" if _is_any_free(stalls, host) else "unsettled"),
        )
        return Standstill(stalls, host, _other_work(stalls, host), doubts)

    def _is_due(self, host: HostState) -> bool:
        now, last = self._clock.now(), self._standstill
        is_held = last and (not only_waits(host) or any(each.kind in ("outsider", "gives-up") for each in last.doubts))
        return now >= self._next_inquiry and not (is_held and now < self._inquired_at + _RECHECK_S)

    def _inquire(self, suspects: list[Tracker]) -> list[Case]:
        age = max(each.age for each in suspects)
        cases = self.inquirer.inquire(suspects, _PATIENCE, _INQUIRY_S + age / 4)
        undecided = [case.repetition for case in cases if case.repetition.outcome == "undecided"]
        if undecided and age >= self._next_deep_age:
            self._next_deep_age = 4 * age
            patience = min(_deep_patience(loop, age) for each in undecided for loop in each.long_loops)
            cases = self.inquirer.inquire(suspects, patience, _INQUIRY_S + age)
        for case in cases:
            if case.repetition.outcome == "moving":
                case.tracker.moved_at = case.repetition.last.time
        self._inquired_at = self._clock.now()
        self._next_inquiry = self._inquired_at + min(age / 4, _LONGEST_INQUIRY_GAP_S)
        return cases

    def _is_seen_to_repeat(self) -> bool:
        """In a debug build, whose calls and stack hide much from the analysis. Each try costs, so they grow rarer."""
        worker, now = self._worker, self._clock.now()
        if now < self._next_watch or not isinstance(worker, Watchable) or not any(m.debug for m in worker.modules()):
            return False
        self._next_watch = 2 * now
        return worker.only_repeats()

    def _judge(self, trackers: Sequence[Tracker], stuck: list[Case], before: HostState) -> Standstill | None:
        if not stuck or (host := self._worker.host()) is None:
            return None
        # A warp that changed slots can leave a trace of a launch that is over.
        running = [
            each
            for each in trackers
            if any(is_launch_of(work.launch, each.kernel, each.snapshot.residents) for work in host.pending)
        ]
        stalls = [case.stall for case in stuck if case.stall and case.tracker in running]
        is_any_moving = any(each.new_passes().any() for each in trackers if each not in running)
        suspected = None
        if stalls and len(stalls) == len(running) and not is_any_moving:
            seconds = self._clock.now() - max(case.tracker.moved_at for case in stuck)
            doubts = (*_doubts(stalls, host), *_limits(stuck))
            if doubts == (Doubt("another-order"),) and self._is_seen_to_repeat():
                doubts = ()
            if not doubts and (queued := held_back(stalls, before, host, seconds)) is not None:
                return Standstill(stalls, host, queued)
            suspected = Standstill(stalls, host, _other_work(stalls, host), doubts or (Doubt("other-work"),))
        for stall in (case.stall for case in stuck if case.stall and case.stall in stalls and not any(_limits([case]))):
            is_awaited = holds_up_program(stall, before) and holds_up_program(stall, host)
            if is_awaited and is_self_contained(stall) and not can_interfere([stall]):
                return Standstill([stall], host, [])
        return suspected


def _doubts(stalls: Sequence[Stall], host: HostState) -> tuple[Doubt, ...]:
    return (
        *(Doubt("host-thread", each) for each in host.threads if each.state == "active"),
        *(Doubt("outsider", name=each) for each in outsiders_in_reach(stalls, host)),
        *([Doubt("another-order")] if can_interfere(stalls) else []),
    )


def _limits(cases: Sequence[Case]) -> Iterator[Doubt]:
    for stall, tracker in ((case.stall, case.tracker) for case in cases if case.stall):
        for place in (each for each in stall.layout.occupied() if each.loop and each.loop.limits):
            threads = stall.layout.members(place)
            waited = stall.snapshot.time - tracker.moved_at
            yield Doubt("gives-up", seconds=time_to_give_up(stall.first(threads), tracker.real_rate(threads), waited))


def _is_any_free(stalls: Sequence[Stall], host: HostState) -> bool:
    return any(not work.after for work in _other_work(stalls, host))


def _other_work(stalls: Sequence[Stall], host: HostState) -> list[Work]:
    return [
        work
        for work in host.pending
        if not any(is_launch_of(work.launch, each.kernel, each.residents) for each in stalls)
    ]


def _may_be_stuck(tracker: Tracker) -> bool:
    if tracker.is_steady and not advances_for_sure(tracker.kernel, tracker.snapshot, tracker.new_passes() > 0):
        return True
    if tracker.previous:
        tracker.moved_at = tracker.snapshot.time
    return False


def _deep_patience(facts: LoopFacts, age: float) -> int:
    """An inquiry slows a loop down. That costs nothing if it polls one place, and little if it has few states."""
    if facts.waits and all(is_fixed_address(facts, each) for each in facts.inputs):
        return _MOST_PATIENCE
    states = 2 ** sum(facts.widths.get(name, 64) for name in facts.state)
    affordable = min(max(int(age * _DEEP_PASSES_A_SECOND), 4 * _PATIENCE), _MOST_PATIENCE)
    return max(affordable, 2 * states) if states <= _FEW_STATES else affordable
