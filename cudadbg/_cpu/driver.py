"""Launches from Python on the CPU device."""

from __future__ import annotations

import ctypes
import itertools
import sys
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cudadbg._artifacts import KernelLibrary, SourceFile
from cudadbg._card import Card
from cudadbg._cpu.codes import CudaFailure
from cudadbg._cpu.executor import Executor
from cudadbg._cpu.executor.crew import cores_for
from cudadbg._cpu.functions import Function
from cudadbg._cpu.memory import Memory
from cudadbg._cpu.tools.checks.checker import Checker
from cudadbg._cpu.tools.replay import replay
from cudadbg._errors import UsageError
from cudadbg._options import Options
from cudadbg._probe import table
from cudadbg._report.values import Values
from cudadbg._target.checks import Checkup
from cudadbg._target.history import Replay, ThreadId, Word
from cudadbg._target.worker import Allocation, Ending, Launch

if TYPE_CHECKING:
    from cudadbg._cpu.tools.stepper.engine import Stepper
    from cudadbg._target.debugging import Plan


def open_driver(card: Card, options: Options, scratch: Path) -> CpuDriver:
    return CpuDriver(card, options)


class CpuDriver:
    def __init__(self, card: Card, options: Options) -> None:
        self._card = card
        self._executor = Executor(
            card, schedule=options.schedule, seed=options.seed, on_print=_print, cores=cores_for(options)
        )
        self._checker = (
            None if options.sanitize is False else Checker(self._executor, is_thorough=bool(options.sanitize))
        )
        self._memory = Memory(self._executor, card)
        self._handles = itertools.count(1)
        self._modules: dict[int, _Loaded] = {}
        self._sources: dict[str, SourceFile] = {}
        self._stepper: Stepper | None = None

    def attach(self, link: Connection, plan: Plan) -> None:
        from cudadbg._cpu.tools.stepper.engine import Stepper

        self._stepper = self._stepper or Stepper(self._executor, link, self._sources, sys.stdout.flush)
        self._stepper.begin(plan)

    def halt(self) -> None:
        assert self._stepper
        self._stepper.halt()

    def only_repeats(self) -> bool:
        from cudadbg._cpu.tools.stillness import only_repeats

        return only_repeats(self._executor)

    def values(self, launch: Launch, threads: Sequence[tuple[int, int, bool]]) -> Values | None:
        from cudadbg._cpu.tools.stepper.capture import capture

        return capture(self._executor, self._sources, launch, threads)

    def load(self, library: KernelLibrary) -> int:
        handle = next(self._handles)
        self._modules[handle] = _Loaded(self._executor, self._card, library)
        return handle

    def unload(self, module: int) -> None:
        self._executor.unload(self._modules.pop(module).module)

    def allocate(self, size: int) -> int:
        try:
            return self._memory.allocate(size)
        except CudaFailure as failure:
            raise UsageError(f"There is not enough memory for an argument: {failure.detail}.") from None

    def free(self, address: int) -> None:
        self._memory.free(address)

    def copy_in(self, address: int, data: memoryview) -> None:
        self._view(address, data.nbytes)[:] = data.cast("B")
        self._executor.written(address, data.nbytes)

    def copy_out(self, address: int, into: memoryview) -> None:
        into.cast("B")[:] = self._view(address, into.nbytes)

    def open_shared(self, handle: bytes) -> int | None:
        return None

    def close_shared(self, address: int) -> None:
        """Nothing is ever shared."""

    def clear_table(self) -> None:
        ctypes.memset(self._executor.table_address, 0, table.size_on(self._executor.card))

    def launch(self, module: int, launch: Launch) -> None:
        function = self._modules[module].function(launch.kernel)
        try:
            if launch.shared_bytes > function.max_dynamic_shared:
                function.allow_dynamic_shared(launch.shared_bytes)
            function.check(launch)
        except CudaFailure as failure:
            raise UsageError(f"Cannot launch {function.name}: {failure.detail}.") from None
        if self._checker:
            self._checker.begin_again()
        self._sources.update(self._modules[module].sources)
        self._executor.start(function.kernel, launch, registers=function.registers, barriers=function.barriers)

    def wait(self, seconds: float) -> Ending | None:
        self._executor.run(seconds)
        if fault := self._executor.fault:
            if fault.kind == "assert":
                print(*(each.message for each in (fault, *fault.others)), sep="\n", file=sys.stderr, flush=True)
            return Ending(None, fault)
        if self._executor.busy and self._executor.stalled:
            time.sleep(seconds)  # or the watchdog would poll flat out
        return None if self._executor.busy else Ending(0)

    def now(self) -> float:
        return self._executor.now()

    def read_table(self, offset: int, size: int) -> NDArray[np.uint8] | None:
        return self._executor.read_table(offset, size)

    def write_table(self, offset: int, data: bytes) -> bool:
        self._executor.write_table(offset, data)
        return True

    def runnable_lanes(self) -> NDArray[np.bool_] | None:
        return self._executor.runnable_lanes()

    def symbols(self, module: int) -> Sequence[Allocation]:
        return list(self._modules[module].module.variables.values())

    def read_memory(self, address: int, size: int) -> bytes | None:
        return self._executor.read_memory(address, size)

    def replay(
        self, launch: Launch, words: Sequence[Word], threads: Sequence[ThreadId], still_for: float
    ) -> Replay | None:
        return replay(self._executor, launch, words, threads, still_for)

    def checkup(self) -> Checkup:
        return self._checker.checkup() if self._checker else Checkup()

    def notes(self) -> Sequence[str]:
        return ()

    def _view(self, address: int, size: int) -> memoryview:
        backing = self._executor.backing(address, size)
        assert backing is not None
        return memoryview((ctypes.c_char * size).from_address(backing)).cast("B")


class _Loaded:
    def __init__(self, executor: Executor, card: Card, library: KernelLibrary) -> None:
        self.module = executor.load(library.module.ptx)
        self._card, self._kernels, self.sources = card, library.module.kernels, library.module.sources
        self._functions: dict[str, Function] = {}

    def function(self, symbol: str) -> Function:
        if symbol not in self._functions:
            self._functions[symbol] = Function(
                self._card, self.module.kernel(symbol), symbol, self._kernels.get(symbol)
            )
        return self._functions[symbol]


def _print(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
