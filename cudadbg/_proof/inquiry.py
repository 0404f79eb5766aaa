"""Asks the running threads whether they repeat themselves, and finds which launches stand still."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from cudadbg._options import Schedule
from cudadbg._probe import table
from cudadbg._proof import settling
from cudadbg._proof.repetition import Repetition
from cudadbg._state.arguments import Arguments, Memory
from cudadbg._state.barriers import any_is_complete
from cudadbg._state.parked import park
from cudadbg._state.places import lay_out
from cudadbg._state.residents import Residents, Unreadable, read_residents
from cudadbg._state.snapshot import Snapshot, read_snapshot
from cudadbg._state.stall import Stall
from cudadbg._state.tracker import Tracker
from cudadbg._target.clock import Clock
from cudadbg._target.worker import Worker

_FIRST_STEP_S = 0.004
_LONGEST_STEP_S = 0.2
_SMALL_LAUNCH = 1 << 15  # resident threads; sampling more at every snapshot would delay the verdict
_AUTOPSY_S = 0.03


@dataclass(eq=False)
class Case:
    """One launch in an inquiry."""

    tracker: Tracker
    repetition: Repetition
    stall: Stall | None = None  # if each of its threads is accounted for
    judged: Snapshot | None = None  # the start of the stillness that `stall` is about
    needed: settling.Settling = field(default_factory=lambda: settling.Settling(0, 0))
    cycles: int = 0

    @property
    def time_left(self) -> float:
        return self.needed.seconds - (self.repetition.last.time - self.repetition.first.time)

    @property
    def seems_stuck(self) -> bool:
        return self.repetition.outcome == "still" and self.stall is not None

    @property
    def has_cycled(self) -> bool:
        return self.seems_stuck and self.repetition.fewest_cycles >= self.cycles

    @property
    def is_stuck(self) -> bool:
        return self.has_cycled and self.time_left <= 0 and self.repetition.fewest_passes >= self.needed.passes

    @property
    def is_open(self) -> bool:
        return self.repetition.outcome in ("open", "still") and not self.is_stuck


class Inquirer:
    def __init__(self, worker: Worker, clock: Clock, schedule: Schedule) -> None:
        self._worker, self._clock, self._schedule = worker, clock, schedule
        self._epoch = 0

    def inquire(self, trackers: Sequence[Tracker], patience: int, longest: float) -> list[Case]:
        """`patience` is the longest cycle to look for, in passes."""
        self._epoch += 1
        cases = [Case(each, Repetition(each.kernel, each.snapshot, self._epoch, patience)) for each in trackers]
        with self._raised(patience):
            end, step = self._clock.now() + longest, _FIRST_STEP_S
            while self._clock.now() < end and any(case.is_open for case in cases):
                left = [case.time_left for case in cases if case.seems_stuck and case.time_left > 0]
                self._clock.pause(min([step, *(each + 1e-3 for each in left)]))
                step = min(1.5 * step, _LONGEST_STEP_S)
                self._update([case for case in cases if case.repetition.outcome in ("open", "still")])
        return cases

    def stall_of(self, tracker: Tracker) -> Stall:
        """As it was at its last snapshot, with each thread where it last said it was."""
        worker, snapshot = self._worker, tracker.snapshot
        spinning = np.zeros(snapshot.passes.shape, np.bool_) if tracker.spinning is None else tracker.spinning
        memory = Memory(worker.allocations(), worker.read_memory)
        arguments = Arguments.read(tracker.kernel, memory, snapshot.residents, worker.read_table)
        tracker.dynamic_shared = arguments.launch.shared_bytes
        layout = lay_out(tracker.kernel, snapshot, spinning)
        return Stall(
            arguments, worker.card, self._schedule, snapshot, layout, spinning, self._polls(snapshot, spinning)
        )

    def read_mbarriers(self, stalls: Sequence[Stall]) -> None:
        """This destroys them, so the launch must not go on afterwards."""
        stalls = [stall for stall in stalls if stall.layout.at("at-mbarrier").any()]
        if stalls:
            with contextlib.suppress(Unreadable), self._raised(2**30, autopsy=True):
                self._clock.pause(_AUTOPSY_S)
                for stall in stalls:
                    stall.polls = self._polls(stall.snapshot, stall.spinning)

    @contextlib.contextmanager
    def _raised(self, patience: int, *, autopsy: bool = False) -> Iterator[None]:
        control = np.array([(self._epoch, patience, autopsy, 0)], table.CONTROL)
        if not self._worker.write_table(table.CONTROL_AT, control.tobytes()):
            raise Unreadable
        try:
            yield
        finally:
            self._worker.write_table(table.CONTROL_AT, bytes(table.CONTROL.itemsize))

    def _polls(self, snapshot: Snapshot, spinning: np.ndarray) -> np.ndarray:
        if not spinning.any():
            return np.zeros(spinning.shape, table.POLL)
        return snapshot.residents.lanes(self._worker.read_table, table.POLLS_AT, table.POLL)

    def _update(self, cases: list[Case]) -> None:
        read = self._worker.read_table
        try:
            launches = {each.identity: each for each in read_residents(read, self._worker.card)}
            snapshots = [self._snapshot(case, launches.get(case.tracker.snapshot.residents.identity)) for case in cases]
        except Unreadable:
            return
        for case, snapshot in zip(cases, snapshots, strict=True):
            case.repetition.update(snapshot)
            if snapshot:
                case.tracker.see(snapshot, case.repetition.repeating if case.repetition.last is snapshot else None)
                self._judge(case)
                if snapshot.passes.size <= _SMALL_LAUNCH:
                    case.tracker.take_sample(case.stall.layout if case.stall and case.seems_stuck else None)

    def _snapshot(self, case: Case, residents: Residents | None) -> Snapshot | None:
        if residents is None:
            return None
        read = self._worker.read_table
        snapshot = read_snapshot(read, residents, self._clock.now(), calls=case.tracker.kernel.has_probed_calls)
        snapshot.evidence = residents.lanes(read, table.EVIDENCE_AT, table.EVIDENCE)
        if (runnable := self._worker.runnable_lanes()) is not None:
            snapshot.runnable = runnable.reshape(-1, 32)[residents.slots].reshape(snapshot.passes.shape)
        return snapshot

    def _judge(self, case: Case) -> None:
        repetition = case.repetition
        if repetition.outcome != "still":
            case.stall = case.judged = None
            return
        # A thread that is slow to answer looks silent at first, so a stall holds only while the same threads spin.
        if case.judged is repetition.first and (
            case.stall and np.array_equal(case.stall.spinning, repetition.spinning)
        ):
            case.stall.snapshot = repetition.last
            return
        case.judged, stall = repetition.first, self.stall_of(case.tracker)
        parking = park(stall)
        case.stall = stall if parking and not any_is_complete(stall) else None
        case.cycles = settling.cycles_needed(stall)
        if parking and repetition.last.runnable is None:
            case.needed = settling.needed(stall, parking)
