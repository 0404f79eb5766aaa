"""The Python API, which needs no IPython."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cudadbg._build.source import make_source
from cudadbg._errors import UsageError
from cudadbg._frontend.options import checked_options
from cudadbg._frontend.outcome import one_interrupt, raise_unless_finished, remember
from cudadbg._frontend.project import Project
from cudadbg._frontend.runs import run_files, run_program
from cudadbg._frontend.transcript import print_output
from cudadbg._options import Backend, Schedule
from cudadbg._views.notebook.display import RunDisplay
from cudadbg._views.report import Report

if TYPE_CHECKING:
    from cudadbg._frontend.launching.kernels import Kernels

_FILE_NAME = re.compile(r"[^\n;{}]*\.(?:cu|cuh|cpp|cc|c|h|py)", re.IGNORECASE)


def run(
    source: str | os.PathLike[str],
    *,
    args: str | Sequence[object] = (),
    stdin: str = "",
    timeout: float | None = None,
    time_limit: float | None = None,
    check: bool = True,
    backend: Backend = "auto",
    schedule: Schedule = "independent",
    device: str | None = None,
    arch: str | None = None,
    compiler_args: str | Sequence[str] = (),
    instrument: bool = True,
    sanitize: bool | None = None,
    explore: int | None = None,
    seed: int | None = None,
    debug: bool = False,
    cores: int | None = None,
) -> Report:
    """Runs a whole program, given as source text or as a file, and returns its report. Output is printed as it comes.

    `timeout` bounds one launch, and `time_limit` the whole program.
    A hang or a passed limit raises HangError and a fault raises FaultError, unless `check` is false.
    With `sanitize`, which is `--check`, so does a finding: it raises FindingError.
    A program that exits, with any status, has finished: see `report.exit_code`.
    """
    __tracebackhide__ = True
    options = checked_options(
        args=args,
        stdin=stdin,
        time_limit=time_limit,
        timeout=timeout,
        backend=backend,
        schedule=schedule,
        device=device,
        arch=arch,
        compiler_args=compiler_args,
        instrument=instrument,
        sanitize=sanitize,
        explore=explore,
        seed=seed,
        debug=debug,
        cores=cores,
    )
    with one_interrupt(), RunDisplay() as display:
        if path := _path(source):
            record = run_files([path], options, print_output, display.update)
        else:
            record = run_program(project_of(source), options, print_output, display.update)
        report = remember(record)
        if record.verdict == "finished" and not (check and sanitize and record.findings):
            display.finish(record, quiet=True)
    if check or record.interrupted:
        raise_unless_finished(report, is_strict=bool(sanitize))
    return report


def compile(
    source: str | os.PathLike[str],
    *,
    timeout: float | None = None,
    backend: Backend = "auto",
    schedule: Schedule = "independent",
    device: str | None = None,
    arch: str | None = None,
    compiler_args: str | Sequence[str] = (),
    instrument: bool = True,
    sanitize: bool | None = None,
    seed: int | None = None,
    debug: bool = False,
    cores: int | None = None,
) -> Kernels:
    """Compiles kernels, given as source text or as a file, to launch from Python.

    Each kernel is an attribute of the result: `compile(source).scale[grid, block](x, n)`.
    `timeout` is the default for their launches.
    """
    from cudadbg._frontend.launching.kernels import Kernels
    from cudadbg._frontend.launching.library import Library

    options = checked_options(
        timeout=timeout,
        backend=backend,
        schedule=schedule,
        device=device,
        arch=arch,
        compiler_args=compiler_args,
        instrument=instrument,
        sanitize=sanitize,
        seed=seed,
        debug=debug,
        cores=cores,
    )
    with one_interrupt():
        library = Library(project_of(source), options)
    for note in library.notes:
        print_output("stderr", f"cudadbg: {note}\n")
    return Kernels._of(library)


def _path(source: object) -> Path | None:
    if not isinstance(source, str | os.PathLike):
        raise UsageError(f"source must be CUDA text or a file's path, not {type(source).__name__}.")
    is_text = isinstance(source, str) and not _FILE_NAME.fullmatch(source) and not os.path.isfile(source)
    return None if is_text else Path(source)


def project_of(source: str | os.PathLike[str]) -> Project:
    path = _path(source)
    return Project.read([path]) if path else Project.here([make_source("source.cu", str(source))])
