"""Presents a launch from Python to the watchdog, as a Worker."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudadbg._artifacts import ProbedModule
from cudadbg._card import Card
from cudadbg._report.values import Values
from cudadbg._target.checks import Checkup
from cudadbg._target.history import Replay, ThreadId, Word
from cudadbg._target.launcher.client import Launcher, NoAnswer
from cudadbg._target.launcher.messages import Progress
from cudadbg._target.worker import Allocation, Ending, HostState, HostThread, Launch, LaunchCount, Work

_PATIENCE_S = 10.0


class RunningLaunch:
    def __init__(
        self, launcher: Launcher, module: ProbedModule, launch: Launch, progress: Progress, started: float
    ) -> None:
        self._launcher = launcher
        self._module = module
        self._ending = progress.ending
        self._notes, self._checkup = progress.notes, progress.checkup
        self._time = 0.0
        self._table_written = False
        described: tuple[Launch, list[Allocation]] = self._ask("describe") or (launch, [])
        self._launch, self._allocations = described
        self._work = Work(1, "kernel", "cuLaunchKernel", 0, (), self._launch, started=started)

    @property
    def card(self) -> Card:
        return self._launcher.card

    @property
    def finished(self) -> bool:
        return self._ending is not None and self._ending.fault is None

    def now(self) -> float:
        self._time = self._ask("now") or self._time
        return self._time

    def wait(self, seconds: float) -> Ending | None:
        if self._ending is None:
            if progress := self._ask("wait", seconds, patience=seconds + _PATIENCE_S):
                self._ending, self._checkup = progress.ending, progress.checkup
                self._notes += progress.notes
            elif self._launcher.child.returncode is not None:
                self._ending = self._launcher.crash()
        fault = self._ending and self._ending.fault
        if fault and fault.launch is None:
            return Ending(None, dataclasses.replace(fault, launch=self._launch))
        return self._ending

    def modules(self) -> Sequence[ProbedModule]:
        return [self._module]

    def read_table(self, offset: int, size: int) -> NDArray[np.uint8] | None:
        table: NDArray[np.uint8] | None = self._ask("read_table", offset, size)
        return table

    def write_table(self, offset: int, data: bytes) -> bool:
        self._table_written = True
        return bool(self._ask("write_table", offset, data))

    def runnable_lanes(self) -> NDArray[np.bool_] | None:
        lanes: NDArray[np.bool_] | None = self._ask("runnable_lanes")
        return lanes

    def host(self) -> HostState:
        if self.finished:
            return HostState((HostThread("active"),), ())
        # Nothing else runs in the worker, and the caller only waits.
        return HostState((HostThread("waiting", "cuCtxSynchronize", (self._work.id,), is_main=True),), (self._work,))

    def allocations(self) -> Sequence[Allocation]:
        return list(self._allocations)

    def read_memory(self, address: int, size: int) -> bytes | None:
        data: bytes | None = self._ask("read_memory", address, size)
        return data

    def replay(
        self, launch: Launch, words: Sequence[Word], threads: Sequence[ThreadId], still_for: float
    ) -> Replay | None:
        if self.card.backend != "cpu":
            return None
        found: Replay | None = self._ask("replay", launch, words, threads, still_for, patience=2 * _PATIENCE_S)
        return found

    def only_repeats(self) -> bool:
        return self.card.backend == "cpu" and bool(self._ask("only_repeats", patience=2 * _PATIENCE_S))

    def values(self, launch: Launch, threads: Sequence[tuple[int, int, bool]]) -> Values | None:
        return self._ask("values", launch, threads) if self.card.backend == "cpu" else None

    def launches(self) -> Sequence[LaunchCount]:
        return [LaunchCount(dataclasses.replace(self._launch, parameters=None), 1)]

    def checkup(self) -> Checkup:
        return self._checkup or Checkup()

    def notes(self) -> Sequence[str]:
        return self._notes

    def end(self) -> None:
        if not self.finished:
            self._launcher.close()
        elif self._table_written:
            self._ask("clear_table")
            self._table_written = False

    def _ask(self, method: str, *arguments: object, patience: float = _PATIENCE_S) -> Any:
        try:
            return self._launcher.call(method, *arguments, patience=patience)
        except NoAnswer:
            return None
