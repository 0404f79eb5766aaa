"""What a debugger runs: a whole program, or kernels that Python launches."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from functools import cached_property

from cudadbg._artifacts import ProbedModule, Program
from cudadbg._errors import UsageError
from cudadbg._frontend import head_start
from cudadbg._frontend.launching.library import Library
from cudadbg._frontend.linked import Linked
from cudadbg._frontend.project import Project
from cudadbg._frontend.runs import complete
from cudadbg._frontend.target import choose_target
from cudadbg._options import Options
from cudadbg._process.child import OnOutput
from cudadbg._ptx.model import PtxError
from cudadbg._ptx.parse import parse
from cudadbg._report.model import Record
from cudadbg._session.debuggees import DebuggedLauncher, DebuggedProgram, OnPause
from cudadbg._session.inferior import Start
from cudadbg._symbols.routines import DebugCode, Routine
from cudadbg._target.debugging import Plan


def for_debugger(options: Options) -> Options:
    for name, is_given in (
        ("--backend gpu", options.backend == "gpu"),
        ("--check", options.sanitize),
        ("--explore", options.explore),
    ):
        if is_given:
            raise UsageError(
                f"The debugger runs one schedule on the CPU back end, unchecked, so it cannot go with {name}."
            )
    return dataclasses.replace(options, backend="cpu", debug=True)


class Target:
    options: Options
    has_more_code = False  # which is compiled only when it is launched

    def __init__(self) -> None:
        self._codes: dict[str, list[Routine]] = {}

    def modules(self) -> Sequence[ProbedModule]:
        raise NotImplementedError

    def texts(self) -> dict[str, str]:
        """The user's files, by name; first the main one."""
        raise NotImplementedError

    def routines(self) -> list[Routine]:
        for module in self.modules():
            if module.ptx not in self._codes:
                try:
                    self._codes[module.ptx] = DebugCode(parse(module.ptx), module.sources).users_routines
                except PtxError:
                    self._codes[module.ptx] = []
        return [each for routines in self._codes.values() for each in routines]


class ProgramTarget(Target):
    """It is built when it is first needed."""

    def __init__(self, project: Project | Linked, options: Options) -> None:
        super().__init__()
        self.project, self.given = project, options

    @cached_property
    def options(self) -> Options:  # type: ignore[override]
        return for_debugger(self.given)

    @cached_property
    def program(self) -> Program:
        self._card, _ = choose_target(self.options)
        if not self.project.is_program(self.options):
            raise UsageError(f"{self.project.sources[0].name} has no main(), so there is nothing to run.")
        with head_start.preparing_device("cpu"):
            return self.project.build(self.options, self._card)

    def modules(self) -> Sequence[ProbedModule]:
        return self.program.modules

    def texts(self) -> dict[str, str]:
        return {each.name: each.text for each in (*self.project.sources, *self.program.sources)}

    def starter(self, plan: Plan) -> tuple[Start, Callable[[Record], None]]:
        """With what completes a record."""
        program, options = self.program, self.options
        notes = [*program.notes, *(note for module in program.modules for note in module.notes)]

        def start(on_pause: OnPause, on_output: OnOutput) -> DebuggedProgram:
            return DebuggedProgram(program, options, self._card, plan, on_pause, on_output)

        return start, lambda record: complete(record, options, program.toolkit, notes, program.sources)


class KernelsTarget(Target):
    def __init__(self, library: Library) -> None:
        super().__init__()
        self.library, self.options, self.has_more_code = library, library.options, bool(library.templates)
        self.launcher: DebuggedLauncher | None = None

    def modules(self) -> Sequence[ProbedModule]:
        if not self.library.is_debuggable:
            raise UsageError("To debug these kernels, run their cell again as %%cuda --debug --backend cpu.")
        return [each.library.module for each in self.library.compiled()]

    def texts(self) -> dict[str, str]:
        return {
            each.name: each.text
            for module in self.modules()
            for each in (*self.library.sources, *module.sources.values())
        } or {each.name: each.text for each in self.library.sources}

    def close(self) -> None:
        if self.launcher:
            self.launcher.close()
        self.launcher = None
