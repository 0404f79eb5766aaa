"""Starts a script in the worker."""

from __future__ import annotations

import mmap
import os
import sys
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from cudadbg._card import Card
from cudadbg._errors import SetupError, UsageError
from cudadbg._gpu.adapters import arrays
from cudadbg._gpu.card import find_card
from cudadbg._gpu.worker import start_command
from cudadbg._options import Options
from cudadbg._process.child import OnOutput
from cudadbg._process.memory import shared_memory
from cudadbg._process.python import PACKAGE_HOME
from cudadbg._target.worker import Allocation, Ending, Worker

# This copy of cudadbg takes the working folder's place on the path, so that nothing can stand in for it.
_BOOT = (
    "import sys; sys.path[:] = [sys.argv.pop(1), *filter(None, sys.path)]; "
    "from cudadbg._gpu.adapters.script import main; del sys.path[0]; main()"
)
_NO_LAUNCH = "The script's own process launched no kernel. Those of its child processes are neither probed nor watched."


def start_script(path: Path, options: Options, on_output: OnOutput) -> Worker:
    if options.arch or options.compiler_args:
        raise UsageError("--arch and --compiler-args do not apply to a Python script, which compiles its own kernels.")
    if (card := find_card()) is None:
        raise SetupError("No GPU was found, and a Python script needs one. See `cudadbg doctor`.")
    return _ScriptWorker(script_command(path, options, card), options, on_output)


def script_command(path: Path, options: Options, card: Card) -> list[str]:
    probe_for = msgspec.json.encode(card).decode() if options.instrument else ""
    return [sys.executable, "-u", "-c", _BOOT, PACKAGE_HOME, probe_for, str(path), *options.args]


class _ScriptWorker:
    """The GPU's worker, for which each array that a pending kernel was given is an allocation of its own."""

    def __init__(self, command: Sequence[str], options: Options, on_output: OnOutput) -> None:
        memory = shared_memory(arrays.SIZE)
        self._close_memory = weakref.finalize(self, os.close, memory)
        self._arrays = mmap.mmap(memory, arrays.SIZE)
        environment = {arrays.VARIABLE: f"/proc/{os.getpid()}/fd/{memory}"}
        self._worker = start_command(command, options, on_output, env=environment)
        self._failed = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._worker, name)

    def wait(self, seconds: float) -> Ending | None:
        ending = self._worker.wait(seconds)
        self._failed = ending is not None and ending.exit_code != 0
        return ending

    def end(self) -> None:
        try:
            self._worker.end()
        finally:
            self._arrays.close()
            self._close_memory()

    def notes(self) -> Sequence[str]:
        # A script that failed has told why it launched nothing.
        return [*self._worker.notes(), *([] if self._failed or self._worker.launches() else [_NO_LAUNCH])]

    def allocations(self) -> Sequence[Allocation]:
        # Numba notes nothing, since it allocates each array by itself, and an old note could fit its arguments.
        noting = {symbol for module in self.modules() if module.language != "numba" for symbol in module.kernels}
        host = self._worker.host()
        launches = (
            {work.launch for work in host.pending if work.launch and work.launch.kernel in noting} if host else ()
        )
        spans = (span for launch in launches for span in arrays.arrays_of(self._arrays, launch.parameters or b""))
        return list(arrays.divided(self._worker.allocations(), spans))
