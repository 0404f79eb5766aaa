"""Starts a script in the worker."""

from __future__ import annotations

import sys
from pathlib import Path

import msgspec

import cudadbg
from cudadbg._device.base import Card, Worker
from cudadbg._device.gpu.card import find_card
from cudadbg._device.gpu.worker import start_command
from cudadbg._device.process import OnOutput
from cudadbg._errors import SetupError, UsageError
from cudadbg._options import Options

# The working folder leaves the path first, so that no file there can stand in for a library.
_BOOT = (
    "import sys; sys.path[:] = [*filter(None, sys.path), sys.argv.pop(1)]; "
    "from cudadbg._adapters.script import main; sys.path.pop(); main()"
)


def start_script(path: Path, options: Options, on_output: OnOutput) -> Worker:
    if options.arch or options.compiler_args:
        raise UsageError("--arch and --compiler-args do not apply to a Python script, which compiles its own kernels.")
    if (card := find_card()) is None:
        raise SetupError("No GPU was found, and a Python script needs one. See `cudadbg doctor`.")
    return start_command(script_command(path, options, card), options, on_output)


def script_command(path: Path, options: Options, card: Card) -> list[str]:
    home = str(Path(cudadbg.__file__).parents[1])
    probe_for = msgspec.json.encode(card).decode() if options.instrument else ""
    return [sys.executable, "-u", "-c", _BOOT, home, probe_for, str(path), *options.args]
