"""The --timeit and --profile options. Both first run the program under the watchdog, in case it hangs."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Callable, Sequence

from cudadbg._build.toolkit import all_toolkits
from cudadbg._frontend.options import PROFILERS
from cudadbg._frontend.project import Project
from cudadbg._frontend.runs import OnStatus, run_program
from cudadbg._frontend.target import choose_target
from cudadbg._frontend.transcript import Transcript, print_output
from cudadbg._options import Options
from cudadbg._process.child import Child, OnOutput
from cudadbg._process.scratch import Scratch
from cudadbg._report.model import Record

_TIMED_RUNS = 7


def time_program(project: Project, options: Options, on_status: OnStatus) -> Record:
    """Prints the time in `%timeit`'s words, in place of the program's output."""
    from IPython.core.magics.execution import TimeitResult

    record = _rehearse(project, options, on_status)
    if not _succeeded(record):
        return record
    card = choose_target(options).card
    seconds = []
    if card.backend == "gpu":
        command = [project.build(options, card, plain=True).path, *options.args]
        seconds = [_execute(command, options, _discard)[1] for _ in range(_TIMED_RUNS)]
    else:
        while len(seconds) < _TIMED_RUNS:
            began = time.perf_counter()
            record = _rehearse(project, options, on_status)
            if not _succeeded(record):
                return record
            seconds.append(time.perf_counter() - began)
        record.notes.append("These are times of the CPU back end, and say nothing about a GPU.")
    result: Callable[..., object] = TimeitResult
    print(result(1, len(seconds), min(seconds), max(seconds), seconds, 0, 3))
    return record


def profile_program(
    project: Project, options: Options, on_status: OnStatus, profiler: str, arguments: Sequence[str]
) -> Record:
    card = choose_target(options).card
    toolkits = [str(toolkit.bin_dir) for toolkit in all_toolkits()]
    tool = shutil.which(profiler, path=os.pathsep.join([*os.get_exec_path(), *toolkits]))
    if tool is None or card.backend != "gpu":
        record = run_program(project, options, print_output, on_status)
        reasons = [f"{profiler} is missing: install {PROFILERS[profiler]} and put it on PATH"] * (tool is None)
        reasons += [f"{profiler} needs the GPU back end"] * (card.backend != "gpu")
        record.notes.append(f"Nothing was profiled. {'; '.join(reasons)}.")
        return record
    record = _rehearse(project, options, on_status, shown=lambda record: record.verdict != "finished")
    if record.verdict == "finished":
        if profiler == "nsys" and not arguments:
            arguments = ("profile", "--stats=true")
        transcript = Transcript(print_output)
        command = [tool, *arguments, project.build(options, card, plain=True).path, *options.args]
        status, _ = _execute(command, options, transcript.write)
        record.notes += transcript.finish()[2]
        if status != record.exit_code:
            record.notes.append(f"{profiler} exited with status {status}.")
    return record


def _succeeded(record: Record) -> bool:
    return record.verdict == "finished" and not record.exit_code


def _rehearse(
    project: Project,
    options: Options,
    on_status: OnStatus,
    shown: Callable[[Record], bool] = lambda record: not _succeeded(record),
) -> Record:
    """A watched run whose output is shown only if it is the last one."""
    record = run_program(project, options, _discard, on_status)
    if shown(record):
        print_output("stdout", record.stdout)
        print_output("stderr", record.stderr)
    return record


def _execute(command: Sequence[str], options: Options, on_output: OnOutput) -> tuple[int, float]:
    """The exit status and the seconds taken."""
    with Scratch() as folder, Child(command, on_output, stdin=options.stdin, env={"TMPDIR": str(folder)}) as child:
        began = time.perf_counter()
        while (status := child.wait(1.0)) is None:
            pass
        return status, time.perf_counter() - began


def _discard(_stream: str, _text: str) -> None:
    pass
