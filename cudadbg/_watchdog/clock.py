"""Lets time pass on the worker, and cuts that short when the run ends."""

from __future__ import annotations

from collections.abc import Callable

from cudadbg._device.base import Ending, Worker

_SLICE_S = 0.2


class Ended(Exception):
    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class Clock:
    def __init__(self, worker: Worker, between_slices: Callable[[], None]) -> None:
        self.between_slices = between_slices
        self._worker = worker
        # The CPU device's own clock follows real time while it is idle, which would make reports differ between runs.
        self._counts_waits = worker.card.backend == "cpu"
        self._waited = 0.0

    def now(self) -> float:
        return self._waited if self._counts_waits else self._worker.now()

    def pause(self, seconds: float) -> None:
        while seconds > 0:
            step = min(seconds, _SLICE_S)
            if ending := self._worker.wait(step):
                raise Ended(ending)
            self._waited += step
            seconds -= step
            self.between_slices()
