"""Workers that can be stopped, as a debugger needs them. The watchdog takes a stop for a slow answer."""

from __future__ import annotations

import math
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudadbg._artifacts import Program
from cudadbg._card import Card
from cudadbg._cpu import messages
from cudadbg._cpu.worker import CpuWorker
from cudadbg._options import Options
from cudadbg._process.child import Child, OnOutput
from cudadbg._target.debugging import Paused, Plan, Stop
from cudadbg._target.launcher.client import Launcher
from cudadbg._target.launcher.running import RunningLaunch
from cudadbg._target.worker import Ending

_FOR_EVER_S = 1e6

OnPause = Callable[[Stop, Connection, Child], None]  # returns once the device runs again


class Debuggee:
    """Mixed into a worker, which then outlasts the watchdog."""

    before_wait: Callable[[], None]

    def wait(self, seconds: float) -> Ending | None:
        self.before_wait()
        ending: Ending | None = super().wait(seconds)  # type: ignore[misc]
        return ending

    def end(self) -> None:
        """See `close`."""

    def halt(self) -> bool:
        """Has the device stop where it is, and returns once it runs again. False if it could not be asked."""
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError


class DebuggedProgram(Debuggee, CpuWorker):
    """Its progress table is private to the worker, so that each fork has its own."""

    def __init__(
        self, program: Program, options: Options, card: Card, plan: Plan, on_pause: OnPause, on_output: OnOutput
    ) -> None:
        self._plan, self._on_pause = plan, on_pause
        super().__init__(program, options, card, on_output)

    def _job(self, options: Options, files: list[int]) -> messages.Job:
        return super()._job(options, files)._replace(table_file=None, plan=self._plan)

    def _take(self, message: object) -> None:
        if isinstance(message, Paused):
            self._on_pause(message.stop, self._link, self._child)
        else:
            super()._take(message)

    def read_table(self, offset: int, size: int) -> NDArray[np.uint8] | None:
        part: NDArray[np.uint8] | None = self._ask("read_table", offset, size, patience=_FOR_EVER_S)
        return np.zeros(size, np.uint8) if part is None and self._child.returncode is not None else part

    def write_table(self, offset: int, data: bytes) -> bool:
        return bool(self._ask("write_table", offset, data, patience=_FOR_EVER_S))

    def halt(self) -> bool:
        if self._running or self._child.returncode is not None:
            return False
        self._ask("halt", patience=_FOR_EVER_S)
        return True

    def close(self) -> None:
        self._resources.close()


class DebuggedLauncher(Launcher):
    on_pause: OnPause

    def call(self, method: str, *arguments: object, patience: float = math.inf) -> Any:
        return super().call(method, *arguments)

    def _receive(self) -> Any:
        message = super()._receive()
        if isinstance(message, Exception):
            raise message
        if not isinstance(message, Paused):
            return message
        self.on_pause(message.stop, self._connection, self.child)
        return None, None  # as for a call that was given up on


class DebuggedLaunch(Debuggee, RunningLaunch):
    def halt(self) -> bool:
        if self.finished or self._launcher.child.returncode is not None:
            return False
        self._ask("halt")
        return True

    def close(self) -> None:
        RunningLaunch.end(self)
