"""Polls a run until it ends, hangs or is out of time."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass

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
from cudadbg._report.model import Status
from cudadbg._state.residents import OutOfSlots, Unreadable, read_residents
from cudadbg._state.snapshot import read_snapshot
from cudadbg._state.stall import Stall
from cudadbg._state.tracker import Tracker
from cudadbg._symbols.kernels import Catalogue
from cudadbg._target.clock import Clock
from cudadbg._target.worker import HostState, Launch, Work, Worker

_SHORTEST_PERIOD_S = 0.05
_LONGEST_PERIOD_S = 0.25
_LONGEST_SAMPLE_GAP_S = 0.5
_LONGEST_INQUIRY_GAP_S = 0.5
_RECHECK_S = 2.0  # of a launch that stands still while the host is busy
_INQUIRY_S = 1.5
_PATIENCE = 512  # passes
_FEW_STATES = 1 << 16
_MOST_PATIENCE = 1 << 24  # for a poll that, say, looks at an abort flag once in so many passes
_DEEP_PASSES_A_SECOND = 16384  # of the launch's age; a deep inquiry slows it, so they come ever more rarely
_OUT_OF_SLOTS = (
    "This GPU numbers its multiprocessors past the end of the progress table, so the threads cannot be shown and no "
    "hang can be proven. Use --timeout or an interrupt to end one."
)
_HOST_COULD_ACT = "Every thread is waiting, but the host or other work could still release them."


@dataclass
class Hang:
    stalls: list[Stall]
    host: HostState
    held_back: list[Work]


class Overdue(Exception):
    def __init__(self, launch: Launch | None, seconds: float) -> None:
        self.launch, self.seconds = launch, seconds


class Watcher:
    def __init__(
        self, worker: Worker, timeout: float | None, schedule: Schedule, on_status: Callable[[Status], None] | None
    ) -> None:
        self.worker, self.schedule = worker, schedule
        self.catalogue = Catalogue(worker.modules)
        self.clock = Clock(worker, self._between_slices)
        self.inquirer = Inquirer(worker, self.clock, schedule)
        self.trackers: list[Tracker] = []
        self.notes: list[str] = []
        self._timeout, self._on_status = timeout, on_status
        self._began = time.monotonic()
        self._looked_at = self._next_inquiry = self._inquired_at = self._next_deep_age = 0.0
        self._remark: str | None = None

    def until_hung(self) -> Hang:
        """Raises Ended or Overdue if that comes first."""
        while True:
            youngest = min((each.age for each in self.trackers), default=0)
            self.clock.pause(min(max(youngest / 4, _SHORTEST_PERIOD_S), _LONGEST_PERIOD_S))
            with contextlib.suppress(Unreadable):
                self.take_snapshot()
                if hang := self._investigate():
                    return hang

    def take_snapshot(self) -> None:
        worker, now, last = self.worker, self.clock.now(), self._looked_at
        self._looked_at = now
        known = {each.snapshot.residents.identity: each for each in self.trackers}
        trackers: list[Tracker] = []
        try:
            launches = read_residents(worker.read_table, worker.card)
        except OutOfSlots:
            self.trackers, self.notes = [], [_OUT_OF_SLOTS]
            raise
        for residents in launches:
            if tracker := known.get(residents.identity):
                tracker.see(read_snapshot(worker.read_table, residents, now, calls=tracker.kernel.has_probed_calls))
                if tracker.age - tracker.timeline[-1].time >= min(tracker.age / 5, _LONGEST_SAMPLE_GAP_S):
                    tracker.take_sample()
            elif kernel := self.catalogue.by_key(residents.kernel):
                snapshot = read_snapshot(worker.read_table, residents, now, calls=False)
                began = now - min(now - last, _LONGEST_PERIOD_S) / 2
                tracker = Tracker(kernel, worker.card, self.schedule, snapshot, began)
                self._next_inquiry = self._next_deep_age = 0.0
            trackers += filter(None, [tracker])
        self.trackers = trackers

    def _investigate(self) -> Hang | None:
        suspects = [each for each in self.trackers if self._may_be_stuck(each)]
        if not suspects:
            self._remark = None
            return None
        now, host = self.clock.now(), self.worker.host()
        is_held_by_host = self._remark and (self._remark != _HOST_COULD_ACT or not only_waits(host))
        is_waiting_for_host = is_held_by_host and now < self._inquired_at + _RECHECK_S
        if host is None or now < self._next_inquiry or is_waiting_for_host:
            return None
        for each in suspects:
            each.kernel.symbols.prefetch()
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
        self._inquired_at = self.clock.now()
        self._next_inquiry = self._inquired_at + min(age / 4, _LONGEST_INQUIRY_GAP_S)
        return self._hang([case for case in cases if case.is_stuck], host)

    def _may_be_stuck(self, tracker: Tracker) -> bool:
        if tracker.is_steady and not advances_for_sure(tracker.kernel, tracker.snapshot, tracker.new_passes() > 0):
            return True
        if tracker.previous:
            tracker.moved_at = tracker.snapshot.time
        return False

    def _hang(self, stuck: list[Case], before: HostState) -> Hang | None:
        self._remark = None
        if not stuck or (host := self.worker.host()) is None:
            return None
        # A warp that changed slots can leave a trace of a launch that is over.
        running = [
            each
            for each in self.trackers
            if any(is_launch_of(work.launch, each.kernel, each.snapshot.residents) for work in host.pending)
        ]
        stalls = [case.stall for case in stuck if case.stall and case.tracker in running]
        is_any_moving = any(each.new_passes().any() for each in self.trackers if each not in running)
        if stalls and len(stalls) == len(running) and not is_any_moving and not can_interfere(stalls):
            seconds = self.clock.now() - max(case.tracker.moved_at for case in stuck)
            others = outsiders_in_reach(stalls, host)
            if not others and (queued := held_back(stalls, before, host, seconds)) is not None:
                return Hang(stalls, host, queued)
            self._remark = f"Every thread is waiting, but {others[0]} could still act." if others else _HOST_COULD_ACT
        for stall in stalls:
            is_awaited = holds_up_program(stall, before) and holds_up_program(stall, host)
            if is_awaited and is_self_contained(stall) and not can_interfere([stall]):
                return Hang([stall], host, [])
        return None

    def _between_slices(self) -> None:
        if self._on_status:
            self._on_status(self._status())
        if self._timeout is not None:
            self._check_deadline(self._timeout)

    def _status(self) -> Status:
        status = Status(time.monotonic() - self._began, remark=self._remark)
        if tracker := next((each for each in self.trackers if each.timeline), None):
            status.kernel, status.sample = tracker.kernel.name, tracker.timeline[-1]
            status.is_triton = tracker.kernel.module.language == "triton"
            status.grid, status.block = tracker.snapshot.residents.grid, tracker.snapshot.residents.block
        return status

    def _check_deadline(self, timeout: float) -> None:
        now, host = time.monotonic(), self.worker.host()
        for work in host.pending if host else ():
            if work.kind == "kernel" and work.started is not None and now - work.started > timeout:
                raise Overdue(work.launch, now - work.started)
        for tracker in () if host else self.trackers:
            if now - tracker.seen_at > timeout:
                raise Overdue(None, now - tracker.seen_at)


def _deep_patience(facts: LoopFacts, age: float) -> int:
    """An inquiry slows a loop down. That costs nothing if it polls one place, and little if it has few states."""
    if facts.waits and all(is_fixed_address(facts, each) for each in facts.inputs):
        return _MOST_PATIENCE
    states = 2 ** sum(facts.widths.get(name, 64) for name in facts.state)
    affordable = min(max(int(age * _DEEP_PASSES_A_SECOND), 4 * _PATIENCE), _MOST_PATIENCE)
    return max(affordable, 2 * states) if states <= _FEW_STATES else affordable
