"""Asks the running threads whether they repeat themselves, and finds which launches stand still."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from cudadbg._device.base import Worker
from cudadbg._diagnose import stillness
from cudadbg._diagnose.arguments import Arguments, Memory
from cudadbg._diagnose.gatherings import any_is_complete
from cudadbg._diagnose.hearing import Hearing
from cudadbg._diagnose.look import Look, read_look
from cudadbg._diagnose.parked import park
from cudadbg._diagnose.places import lay_out
from cudadbg._diagnose.scene import Scene
from cudadbg._diagnose.snapshot import Residents, Unreadable, read_residents
from cudadbg._options import Schedule
from cudadbg._probe import table
from cudadbg._watchdog.clock import Clock
from cudadbg._watchdog.tracker import Tracker

_FIRST_STEP_S = 0.004
_LONGEST_STEP_S = 0.2
_SMALL_LAUNCH = 1 << 15  # resident threads; sampling more at every look would delay the verdict
_AUTOPSY_S = 0.03


@dataclass(eq=False)
class Case:
    """One launch in an inquiry."""

    tracker: Tracker
    hearing: Hearing
    scene: Scene | None = None  # if each of its threads is accounted for
    judged: Look | None = None  # the start of the stillness that `scene` is about
    needed: stillness.Stillness = field(default_factory=lambda: stillness.Stillness(0, 0))
    cycles: int = 0

    @property
    def time_left(self) -> float:
        return self.needed.seconds - (self.hearing.last.time - self.hearing.first.time)

    @property
    def seems_stuck(self) -> bool:
        return self.hearing.outcome == "still" and self.scene is not None

    @property
    def has_cycled(self) -> bool:
        return self.seems_stuck and self.hearing.fewest_cycles >= self.cycles

    @property
    def is_stuck(self) -> bool:
        return self.has_cycled and self.time_left <= 0 and self.hearing.fewest_passes >= self.needed.passes

    @property
    def is_open(self) -> bool:
        return self.hearing.outcome in ("open", "still") and not self.is_stuck


class Inquirer:
    def __init__(self, worker: Worker, clock: Clock, schedule: Schedule) -> None:
        self._worker, self._clock, self._schedule = worker, clock, schedule
        self._epoch = 0

    def inquire(self, trackers: Sequence[Tracker], patience: int, longest: float) -> list[Case]:
        """`patience` is the longest cycle to look for, in passes."""
        self._epoch += 1
        cases = [Case(each, Hearing(each.kernel, each.look, self._epoch, patience)) for each in trackers]
        with self._raised(patience):
            end, step = self._clock.now() + longest, _FIRST_STEP_S
            while self._clock.now() < end and any(case.is_open for case in cases):
                left = [case.time_left for case in cases if case.seems_stuck and case.time_left > 0]
                self._clock.pause(min([step, *(each + 1e-3 for each in left)]))
                step = min(1.5 * step, _LONGEST_STEP_S)
                self._hear([case for case in cases if case.hearing.outcome in ("open", "still")])
        return cases

    def scene_of(self, tracker: Tracker) -> Scene:
        """As it was at its last look, with each thread where it last said it was."""
        worker, look = self._worker, tracker.look
        spinning = np.zeros(look.passes.shape, np.bool_) if tracker.spinning is None else tracker.spinning
        memory = Memory(worker.allocations(), worker.read_memory)
        arguments = Arguments.read(tracker.kernel, memory, look.residents, worker.read_table)
        tracker.dynamic_shared = arguments.launch.shared_bytes
        layout = lay_out(tracker.kernel, look, spinning)
        return Scene(arguments, worker.card, self._schedule, look, layout, spinning, self._polls(look, spinning))

    def read_mbarriers(self, scenes: Sequence[Scene]) -> None:
        """This destroys them, so the launch must not go on afterwards."""
        scenes = [scene for scene in scenes if scene.layout.at("at-mbarrier").any()]
        if scenes:
            with contextlib.suppress(Unreadable), self._raised(2**30, autopsy=True):
                self._clock.pause(_AUTOPSY_S)
                for scene in scenes:
                    scene.polls = self._polls(scene.look, scene.spinning)

    @contextlib.contextmanager
    def _raised(self, patience: int, *, autopsy: bool = False) -> Iterator[None]:
        control = np.array([(self._epoch, patience, autopsy, 0)], table.CONTROL)
        if not self._worker.write_table(table.CONTROL_AT, control.tobytes()):
            raise Unreadable
        try:
            yield
        finally:
            self._worker.write_table(table.CONTROL_AT, bytes(table.CONTROL.itemsize))

    def _polls(self, look: Look, spinning: np.ndarray) -> np.ndarray:
        if not spinning.any():
            return np.zeros(spinning.shape, table.POLL)
        return look.residents.lanes(self._worker.read_table, table.POLLS_AT, table.POLL)

    def _hear(self, cases: list[Case]) -> None:
        read = self._worker.read_table
        try:
            launches = {each.identity: each for each in read_residents(read, self._worker.card)}
            looks = [self._look(case, launches.get(case.tracker.look.residents.identity)) for case in cases]
        except Unreadable:
            return
        for case, look in zip(cases, looks, strict=True):
            case.hearing.hear(look)
            if look:
                case.tracker.see(look, case.hearing.repeating if case.hearing.last is look else None)
                self._judge(case)
                if look.passes.size <= _SMALL_LAUNCH:
                    case.tracker.take_sample(case.scene.layout if case.scene and case.seems_stuck else None)

    def _look(self, case: Case, residents: Residents | None) -> Look | None:
        if residents is None:
            return None
        read = self._worker.read_table
        look = read_look(read, residents, self._clock.now(), calls=case.tracker.kernel.has_probed_calls)
        look.evidence = residents.lanes(read, table.EVIDENCE_AT, table.EVIDENCE)
        if (runnable := self._worker.runnable_lanes()) is not None:
            look.runnable = runnable.reshape(-1, 32)[residents.slots].reshape(look.passes.shape)
        return look

    def _judge(self, case: Case) -> None:
        hearing = case.hearing
        if hearing.outcome != "still":
            case.scene = case.judged = None
            return
        # A thread that is slow to answer looks silent at first, so a scene holds only while the same threads spin.
        if case.judged is hearing.first and (case.scene and np.array_equal(case.scene.spinning, hearing.spinning)):
            case.scene.look = hearing.last
            return
        case.judged, scene = hearing.first, self.scene_of(case.tracker)
        parking = park(scene)
        case.scene = scene if parking and not any_is_complete(scene) else None
        case.cycles = stillness.cycles_needed(scene)
        if parking and hearing.last.runnable is None:
            case.needed = stillness.needed(scene, parking)
