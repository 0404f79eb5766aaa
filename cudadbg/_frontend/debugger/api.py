"""The debugger from Python."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Literal

from cudadbg._errors import UsageError
from cudadbg._frontend.api import project_of
from cudadbg._frontend.debugger import current
from cudadbg._frontend.debugger.commands import Commands
from cudadbg._frontend.debugger.screens import Recording
from cudadbg._frontend.debugger.targets import KernelsTarget, ProgramTarget, for_debugger
from cudadbg._frontend.launching.kernels import Kernels
from cudadbg._frontend.launching.library import Library
from cudadbg._frontend.options import checked_options
from cudadbg._frontend.outcome import last
from cudadbg._views.across import across_array

if TYPE_CHECKING:
    import numpy as np


class Debugger:
    """The debugger that the magics use too. A process has one, so a new program ends the one before."""

    def __init__(self, commands: Commands) -> None:
        self._commands = commands

    def execute(self, command: str) -> str:
        """Carries out one of cuda-gdb's commands, and returns the answer. The program's own output is printed."""
        self._commands.execute(command, screen := Recording())
        return "\n".join(screen.lines)

    def across(self, expression: str, extent: Literal["warp", "block", "grid"] = "block") -> np.ma.MaskedArray:
        """The value in each thread, masked where there is none. For the grid, it has a row for each block."""
        with self._commands.session.lock:
            return across_array(self._commands.spread(expression, extent))

    def array(self, expression: str) -> np.ndarray:
        """A copy of an array of numbers, such as a shared tile, or `x[0]@1024`."""
        with self._commands.session.lock:
            values: np.ndarray = self._commands.session.stopped.ask("array", expression)
            return values.copy()

    @property
    def kernels(self) -> Kernels:
        """Of source that has no `main()`. A launch that stops raises `Stopped`."""
        if not isinstance(target := self._commands.session.target, KernelsTarget):
            raise UsageError("The debugger has no kernels to launch from Python.")
        return Kernels._of(target.library)

    def close(self) -> None:
        """Ends the program, if it is stopped."""
        with self._commands.turn():
            self._commands.session.close()

    def __enter__(self) -> Debugger:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def debugger() -> Debugger:
    """The debugger, with whatever the magics or `debug` last gave it."""
    if current.prepare:
        current.prepare()
    return Debugger(current.commands())


def debug(source: str | os.PathLike[str], **options: Any) -> Debugger:
    """Builds a program or kernels for the debugger, and runs nothing yet. It takes the options of `run`."""
    try:
        project, checked = project_of(source), for_debugger(checked_options(**{"stdin": "", **options}))
    except TypeError as error:
        raise UsageError(f"debug() {str(error).partition('() ')[2]}.") from None
    target = (
        ProgramTarget(project, checked) if project.is_program(checked) else KernelsTarget(Library(project, checked))
    )
    target.modules()
    commands = debugger()._commands
    with commands.turn():
        commands.session.retarget(target, keeps_breakpoints=False)
        commands.session.relocate()
        commands.displays, commands.last_display = {}, 0
        commands.session.may_reorder, commands.session.outdated = True, last()
    return Debugger(commands)
