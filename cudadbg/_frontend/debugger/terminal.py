"""`cudadbg debug`."""

from __future__ import annotations

import argparse
import contextlib
import sys

from cudadbg._errors import CudadbgError, UsageError
from cudadbg._frontend.debugger import names
from cudadbg._frontend.debugger.commands import Commands
from cudadbg._frontend.debugger.session import Session
from cudadbg._frontend.debugger.targets import ProgramTarget
from cudadbg._frontend.linked import Linked
from cudadbg._frontend.options import parsed_options
from cudadbg._frontend.project import Project
from cudadbg._frontend.saving import Destinations
from cudadbg._report.model import Record

_REPEATED = ("next", "step", "continue", "finish", "reverse-next", "reverse-step", "reverse-continue", "up", "down")


def debug(parsed: argparse.Namespace) -> int:
    if parsed.files[0].suffix == ".py":
        raise UsageError("A Python script runs only on a GPU, and the debugger only on the CPU back end.")
    destinations = Destinations(parsed, parsed.files)
    options = parsed_options(parsed)
    target = ProgramTarget(Linked.read(parsed.files, options) or Project.read(parsed.files), options)
    # Here, so that a compile error comes first.
    if not any(each.statements and each.code.info for each in target.routines()) and isinstance(target.project, Linked):
        raise UsageError(f"{parsed.files[0]} has no variables. Build it with `cudadbg nvcc -G`, and without -rdc.")
    commands = Commands(Session(target))
    with contextlib.closing(commands.session):
        for line in parsed.ex or ():
            if not commands.has_quit:
                _attempt(commands, line)
        if sys.stdin.isatty():
            _prompt(commands)
    if record := commands.session.record:
        destinations.save(record)
    return 0


def _attempt(commands: Commands, line: str) -> None:
    try:
        commands.attempt(line)
    except CudadbgError as error:  # the run is over, but the debugger is not
        commands.session.screen.say(str(error))


def _prompt(commands: Commands) -> None:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401

    last = ""
    while not commands.has_quit:
        try:
            line = input("(cudadbg) ").strip() or last
            last = ""
            with contextlib.suppress(UsageError):
                last = line * (names.split(line)[0] in _REPEATED)
            _attempt(commands, line)
        except KeyboardInterrupt:
            print("\nQuit")
        except EOFError:
            print()
            return


def ask_report(record: Record, query: str) -> None:
    """For `cudadbg show`."""
    Commands(Session(record=record)).execute(query)
