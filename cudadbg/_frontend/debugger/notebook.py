"""The debugger's part in the magics. It loads the debugger only for a cell or a command that needs it."""

from __future__ import annotations

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from cudadbg._frontend.debugger import current, gutter, names
from cudadbg._options import Options

if TYPE_CHECKING:
    from cudadbg._frontend.debugger.commands import Commands
    from cudadbg._frontend.debugger.panel import Panel
    from cudadbg._frontend.launching.library import Library
    from cudadbg._frontend.project import Project


class NotebookDebugger:
    def __init__(self, shell: Any) -> None:
        self._shell, self._gutter = shell, gutter.install(shell)
        self._offered: tuple[Project, Options] | Library | None = None  # the latest code, until the debugger takes it
        self._cell: set[object] = set()  # its text, and the id of its cell
        self._is_same_cell = False
        self._panel: Panel | None = None
        current.prepare = self._commands

    def options_for(self, project: Project, options: Options, parsed: argparse.Namespace) -> Options:
        """Call it before any code is built. It ends the program that is stopped."""
        parent = getattr(self._shell, "parent_header", None) or {}
        cell = {project.sources[0].text, parent.get("metadata", {}).get("cellId")} - {None}
        self._is_same_cell = bool(cell & self._cell) and (self._is_same_cell or not self._offered)
        self._cell, self._offered = cell, None
        self._end_program()
        is_marked = self._gutter and self._gutter.choose(project.sources[0])
        if not parsed.ex and not is_marked:
            return options
        from cudadbg._frontend.debugger.targets import for_debugger

        return for_debugger(options)

    def runs(self, project: Project, options: Options, parsed: argparse.Namespace) -> bool:
        """Whether it has run the program, which is otherwise left to the caller."""
        # The debugger may be asked for later, and what the cell said of this run does not bind it.
        backend = "auto" if options.backend == "gpu" else options.backend
        self._offered = project, replace(options, sanitize=None, explore=None, backend=backend)
        is_measured = getattr(parsed, "timeit", False) or getattr(parsed, "profile", False)
        if not options.debug or options.sanitize or options.explore or is_measured or not _is_for_cpu(options):
            return False
        from cudadbg._frontend.saving import Destinations

        destinations = Destinations(parsed, getattr(parsed, "files", ()))
        commands = self._commands()
        commands.session.on_record = destinations.save
        assert commands.session.target
        commands.session.target.modules()  # so that a compile error fails the cell
        for line in parsed.ex or ():
            commands.attempt(line)
        if not parsed.ex:
            with commands.turn():
                commands.session.run(is_quiet=True)
        self._show_panel(commands)
        return True

    def runs_files(self, options: Options, parsed: argparse.Namespace, *, waits: bool) -> bool:
        """As `runs`. If it `waits`, it only builds the program."""
        from cudadbg._frontend.project import Project

        if not (waits or options.debug or parsed.ex) and any(each.suffix != ".cu" for each in parsed.files):
            self._end_program()
            return False
        if parsed.files[0].suffix == ".py" and not waits:
            return False
        project, parsed.ex = Project.read(parsed.files), parsed.ex or ["#"] * waits
        return self.runs(project, self.options_for(project, options, parsed), parsed)

    def defined(self, library: Library, parsed: argparse.Namespace) -> None:
        self._offered = library
        if library.is_debuggable:
            commands = self._commands()
            for line in parsed.ex or ():
                commands.attempt(line)
            self._show_panel(commands)

    def takes(self, line: str) -> bool:
        if line.split()[:1] == ["run"]:
            return line.split() == ["run"]
        is_running = current.is_loaded() and current.commands().session.is_running
        return line == "panel" or names.is_about_values(line) or (is_running and line.startswith(("i", "where")))

    def command(self, line: str) -> None:
        commands = self._commands()
        if line != "panel":
            commands.attempt(line)
        if line == "panel" or (commands.session.live and not self._panel):
            self._show_panel(commands)

    def _end_program(self) -> None:
        if current.is_loaded():
            with current.commands().turn():
                current.commands().session.close()

    def _commands(self) -> Commands:
        from cudadbg._frontend.debugger.targets import KernelsTarget, ProgramTarget

        commands: Commands = current.commands()
        offered, self._offered, session = self._offered, None, commands.session
        with session.lock:
            if offered:
                self._close_panel()
                target = ProgramTarget(*offered) if isinstance(offered, tuple) else KernelsTarget(offered)
                session.retarget(target, keeps_breakpoints=self._is_same_cell)
                if self._gutter:
                    self._gutter.withdraw(commands)
                session.relocate()
            if self._gutter:
                self._gutter.apply(commands)
        return commands

    def _show_panel(self, commands: Commands) -> None:
        from cudadbg._views.notebook.display import in_notebook

        if in_notebook() and commands.session.target:
            from cudadbg._frontend.debugger.panel import Panel

            self._close_panel()
            self._panel = Panel(commands)

    def _close_panel(self) -> None:
        if self._panel:
            self._panel.close()
        self._panel = None


def _is_for_cpu(options: Options) -> bool:
    from cudadbg._frontend.target import choose_target

    return choose_target(options).card.backend == "cpu"
