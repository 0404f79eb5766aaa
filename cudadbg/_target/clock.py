"""Lets time pass on the worker, and cuts that short when the run ends."""

from __future__ import annotations

import math
from collections.abc import Callable

from cudadbg._target.worker import Ending, Worker

_SLICE_S = 0.2
_TICK_S = 2**-20  # sums of these are exact, so a launch's times do not depend on when it began


class Ended(Exception):
    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class Clock:
    def __init__(self, worker: Worker, between_slices: Callable[[], None]) -> None:
        self.between_slices: Callable[[], None] | None = between_slices  # None once the run is being ended
        self._worker = worker
        # The CPU device's own clock follows real time while it is idle, which would make reports differ between runs.
        self._counts_waits = worker.card.backend == "cpu"
        self._waited = 0.0

    def now(self) -> float:
        return self._waited if self._counts_waits else self._worker.now()

    def pause(self, seconds: float) -> None:
        while seconds > 0:
            step = math.ceil(min(seconds, _SLICE_S) / _TICK_S) * _TICK_S
            self._wait(step)
            # On a busy machine the CPU device may still be at that step.
            while self._counts_waits and self.between_slices and self._worker.read_table(0, 1) is None:
                self._wait(step)
            self._waited += step
            seconds -= step

    def _wait(self, seconds: float) -> None:
        if ending := self._worker.wait(seconds):
            raise Ended(ending)
        if self.between_slices:
            self.between_slices()
