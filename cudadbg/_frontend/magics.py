"""The IPython magics. Loading them imports nothing heavy, starts no process and touches no GPU."""

from __future__ import annotations

import argparse
import builtins
import contextlib
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar, get_args

from IPython.core.getipython import get_ipython
from IPython.core.inputtransformer2 import classic_prompt
from IPython.core.magic import Magics, cell_magic, line_cell_magic, line_magic, magics_class
from traitlets import Bool, Enum, Float, TraitError, Unicode

from cudadbg._artifacts import SourceFile
from cudadbg._build.source import is_header, make_source
from cudadbg._errors import CompileError, UsageError
from cudadbg._frontend.debugger import names as commands
from cudadbg._frontend.debugger.notebook import NotebookDebugger
from cudadbg._frontend.groups import Groups
from cudadbg._frontend.options import PROFILERS, Parser, add_run_options, file_or_command, parsed_options, split_words
from cudadbg._options import Backend, Options, Schedule

if TYPE_CHECKING:
    from cudadbg._frontend.project import Project
    from cudadbg._frontend.runs import OnStatus
    from cudadbg._report.model import Record

_Method = TypeVar("_Method", bound=Callable[..., None])
# nvcc4jupyter takes any unambiguous start of these.
_SHORTENABLE = ("--timeit", "--profile", "--profiler", "--profiler-args", "--compiler-args", "--name", "--group")
# In the releases of nvcc4jupyter that had %%cu, these ran to the end of the line.
_UNQUOTED_PROFILER_ARGS = re.compile(r"(?<!\S)((?:-a|--profiler-args) +)([^\s\"'].*)")
_OUR_CELL = re.compile(r"%%(?:cuda|cu|cuda_group_save)\s")
_LINE_HELP = """\
As a line magic:
  %cuda info threads|blocks|warps|lanes|kernels|barriers [FILTERS]   look into the latest report
  %cuda info host|streams                                            the host's threads, and queued work
  %cuda where [block B] [thread T]                                   one thread's call chain
  %cuda load FILE                                                    make a saved report the latest
  %cuda run FILE [options] [-- arguments]                            run a .cu file or a Python script
  %cuda break 7, %cuda run, %cuda next, %cuda print x ...            debug the latest cell; %cuda help has more
Filters: block 3, thread (1,0,0), thread 0-31, warp 2, lane 5, line 7, line util.h:7, state spinning,
role holder, kernel 0.
Set defaults with %config CudaMagics."""


def _parser(name: str, description: str, *, runs: bool = False, epilog: str | None = None) -> Parser:
    parser = Parser(
        prog=name, description=description, epilog=epilog, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    if runs:
        add_run_options(parser, with_commands=True)
        parser.add_argument(
            "-t", "--timeit", action="store_true", help="time the program instead of showing its output"
        )
        parser.add_argument("-p", "--profile", action="store_true", help="run NVIDIA's profiler on the plain build")
        parser.add_argument("-l", "--profiler", choices=PROFILERS, help="Nsight Compute (the default) or Systems")
        parser.add_argument("-a", "--profiler-args", metavar='"ARGS"', help="arguments for the profiler")
    return parser


_CELL = _parser(
    "%%cuda",
    "Runs a CUDA program, and says where and why if it hangs.\n"
    "A cell without main() defines its kernels in the notebook: scale[grid, block](x, n).",
    runs=True,
    epilog=_LINE_HELP,
)
_RUN = _parser("%cuda run", "Runs a CUDA program from its files, or a Python script that launches kernels.")
_RUN.add_argument("files", nargs="+", type=lambda name: file_or_command(os.path.expanduser(name)), metavar="FILE")
add_run_options(_RUN, with_commands=True)
_SAVE = _parser("%%cuda_group_save", "Saves the cell as a file of a group. Every build sees the group named shared.")
_SAVE.add_argument("-n", "--name", required=True, help="the file's name, such as main.cu or util.h")
_GROUP_RUN = _parser("%cuda_group_run", "Builds a group's files together and runs the program.", runs=True)
_DELETE = _parser("%cuda_group_delete", "Forgets all the files of a group.")
for _group_parser in (_SAVE, _GROUP_RUN, _DELETE):
    _group_parser.add_argument("-g", "--group", required=True, help="the group's name")


def _help_from(parser: Parser) -> Callable[[_Method], _Method]:
    def document(method: _Method) -> _Method:
        method.__doc__ = parser.format_help()
        return method

    return document


def _read(parser: Parser, line: str) -> argparse.Namespace | None:
    """None if the line asked for help, which has been printed."""
    try:
        return parser.read(split_words(line, f"the line after {parser.prog}"), shortenable=_SHORTENABLE)
    except SystemExit:
        return None


@magics_class
class CudaMagics(Magics):
    """Defaults for %%cuda, %cuda run and %cuda_group_run. An option on the magic's line replaces its default."""

    backend = Enum(get_args(Backend), "auto", help="auto uses a GPU if there is one.").tag(config=True)
    schedule = Enum(get_args(Schedule), "independent", help="How threads take turns.").tag(config=True)
    device = Unicode(None, allow_none=True, help="The card that the CPU back end models.").tag(config=True)
    timeout = Float(None, allow_none=True, help="Seconds that one launch may take.").tag(config=True)
    time_limit = Float(None, allow_none=True, help="Seconds that a whole program may take.").tag(config=True)
    arch = Unicode(None, allow_none=True, help="The architecture to compile for.").tag(config=True)
    instrument = Bool(True, help="Whether kernels get probes.").tag(config=True)
    sanitize = Bool(None, allow_none=True, help="True for --check, False for --no-check.").tag(config=True)
    compiler_args = Unicode("", help="More arguments for the compiler.").tag(config=True)
    profiler = Enum([*PROFILERS], None, allow_none=True, help="The profiler for -p; ncu if None.").tag(config=True)
    profiler_args = Unicode("", help="Arguments for the profiler.").tag(config=True)

    shell: Any

    def __init__(self, shell: Any) -> None:
        super().__init__(shell)
        self._groups, self._debugger = Groups(), NotebookDebugger(shell)
        self._outdated: tuple[object, str] = (
            None,
            "",
        )  # the report that was the latest at the latest build, and its fate

    @line_cell_magic
    @_help_from(_CELL)
    def cuda(self, line: str, cell: str | None = None) -> None:
        if cell is None:
            self._command(line.strip())
        else:
            self._cell(line, cell)

    @cell_magic
    def cu(self, line: str, cell: str) -> None:
        """The old name of %%cuda. See `%%cuda?` for the options."""
        self._cell(_UNQUOTED_PROFILER_ARGS.sub(lambda found: found[1] + shlex.quote(found[2]), line), cell)

    @cell_magic
    @_help_from(_SAVE)
    def cuda_group_save(self, line: str, cell: str) -> None:
        if parsed := _read(_SAVE, line):
            self._groups.save(parsed.group, make_source(parsed.name, cell))

    @line_magic
    @_help_from(_GROUP_RUN)
    def cuda_group_run(self, line: str) -> None:
        if parsed := _read(_GROUP_RUN, line):
            self._build(self._groups.sources(parsed.group), parsed)

    @line_magic
    @_help_from(_DELETE)
    def cuda_group_delete(self, line: str) -> None:
        if (parsed := _read(_DELETE, line)) and not self._groups.delete(parsed.group):
            print(f"There is no group {parsed.group!r} to delete.", file=sys.stderr)

    def _cell(self, line: str, cell: str) -> None:
        if parsed := _read(_CELL, line):
            self._build(self._groups.with_shared([make_source("cell.cu", cell)]), parsed)

    def _command(self, line: str) -> None:
        from cudadbg._frontend.outcome import last
        from cudadbg._views.text import info

        word = line.split()[0] if line else "help"
        if word in ("help", "-h", "--help"):
            print(f"{_LINE_HELP}\n\n{info.HELP}\n\nThe debugger's commands, each after %cuda:\n{commands.HELP}")
        elif self._debugger.takes(line):
            self._debugger.command(line)
        elif word in ("run", "debug"):
            parsed = _read(_RUN, line.removeprefix(word))
            if parsed and not self._debugger.runs_files(self._options(parsed), parsed, waits=word == "debug"):
                from cudadbg._frontend.runs import run_files
                from cudadbg._frontend.transcript import print_output

                options = self._options(parsed)
                with self._building():
                    _show_run(lambda on_status: run_files(parsed.files, options, print_output, on_status), parsed)
        elif word == "load":
            self._load(split_words(line.removeprefix(word), "the line after %cuda load"))
        elif word not in ("info", "where"):
            raise UsageError(f"%cuda has no command {word!r}. It has info, where, run, load, the debugger's and help.")
        elif report := last():
            if report is self._outdated[0]:
                print(f"The latest code {self._outdated[1]}, so this is about an earlier run.")
            print(info.answer(report._record, line))
        else:
            raise UsageError("There is no report yet. Run a %%cuda cell or launch a kernel first.")

    def _load(self, words: tuple[str, ...]) -> None:
        from cudadbg._frontend.outcome import remember
        from cudadbg._report.storage import load
        from cudadbg._views.notebook.display import RunDisplay

        if len(words) != 1:
            raise UsageError("%cuda load takes one file: a report that was saved as JSON.")
        RunDisplay().finish(remember(load(words[0]))._record)

    @contextlib.contextmanager
    def _building(self) -> Iterator[None]:
        from cudadbg._frontend.outcome import last

        self._outdated = last(), "has not run"
        try:
            yield
        except CompileError:
            self._outdated = last(), "did not compile"
            raise

    def _build(self, sources: list[SourceFile], parsed: argparse.Namespace) -> None:
        from cudadbg._frontend.outcome import one_interrupt
        from cudadbg._frontend.project import Project

        project = Project.here(sources)
        options = self._debugger.options_for(project, self._options(parsed), parsed)
        with one_interrupt(), self._building():
            if not project.is_program(options):
                self._define_kernels(project, options, parsed)
            elif not self._debugger.runs(project, options, parsed):
                _show_run(lambda on_status: self._run(project, options, parsed, on_status), parsed)

    def _run(self, project: Project, options: Options, parsed: argparse.Namespace, on_status: OnStatus) -> Record:
        from cudadbg._frontend import measuring, runs, transcript

        if parsed.timeit:
            return measuring.time_program(project, options, on_status)
        if parsed.profile:
            profiler = parsed.profiler or self._default("profiler") or "ncu"
            arguments = self._default("profiler_args") if parsed.profiler_args is None else parsed.profiler_args
            return measuring.profile_program(project, options, on_status, profiler, split_words(arguments, "-a"))
        return runs.run_program(project, options, transcript.print_output, on_status)

    def _define_kernels(self, project: Project, options: Options, parsed: argparse.Namespace) -> None:
        from cudadbg._frontend.launching.kernels import Kernel, Kernels
        from cudadbg._frontend.launching.library import Library

        for name in ("timeit", "profile", "json", "html", "args", "stdin", "time_limit", "explore"):
            if getattr(parsed, name):
                raise UsageError(f"--{name.replace('_', '-')} is for a whole program, and this code has no main().")
        library = Library(project, options)
        names = vars(Kernels._of(library))
        before = vars(builtins) | self.shell.user_ns
        self.shell.push(names)
        where = "the CPU, modelling " * (library.card.backend == "cpu") + library.card.name
        print(f"Kernels for {where}: {', '.join(names)}")
        left_out = [source.name for source in project.sources[1:] if not is_header(source)]
        replaced = [name for name in names if name in before and not isinstance(before[name], Kernel | Kernels)]
        for note in (
            *library.notes,
            *(f"{name} was left out: kernels alone are not linked." for name in left_out),
            *(f"In Python, {name} now means the kernel, and no longer what it did." for name in replaced),
        ):
            print(f"Note: {note}")
        self._debugger.defined(library, parsed)

    def _options(self, parsed: argparse.Namespace) -> Options:
        names = (
            "backend",
            "schedule",
            "device",
            "timeout",
            "time_limit",
            "arch",
            "instrument",
            "sanitize",
            "compiler_args",
        )
        return parsed_options(parsed, stdin="", **{name: self._default(name) for name in names})

    def _default(self, name: str) -> Any:
        value = getattr(self, name)
        theirs = sys.modules.get("nvcc4jupyter.parsers")
        if value or theirs is None or name not in ("compiler_args", "profiler", "profiler_args"):
            return value
        # A notebook that only changed its %load_ext still calls nvcc4jupyter's set_defaults.
        getter = getattr(theirs.get_parser_cuda().parse_args([]), name, None)
        return getattr(getter(), "value", getter()) if callable(getter) else value


def _show_run(run: Callable[[OnStatus], Record], parsed: argparse.Namespace) -> None:
    from cudadbg._frontend.outcome import one_interrupt, remember
    from cudadbg._frontend.saving import Destinations
    from cudadbg._views.notebook.display import RunDisplay

    destinations = Destinations(parsed, getattr(parsed, "files", ()))
    with one_interrupt(), RunDisplay() as display:
        record = run(display.update)
        remember(record)
        sys.stdout.flush()
        sys.stderr.flush()
        display.finish(record)
        destinations.save(record)


def protect_cells(shell: Any) -> None:
    """IPython would take a launch's `>>>` at the start of a line for a pasted prompt, and remove it."""

    def strip_prompts_of_python(lines: list[str]) -> list[str]:
        return lines if lines and _OUR_CELL.match(lines[0]) else classic_prompt(lines)

    cleanup = shell.input_transformers_cleanup
    cleanup[:] = [strip_prompts_of_python if each is classic_prompt else each for each in cleanup]


def set_defaults(
    profiler: str | None = None, compiler_args: str | None = None, profiler_args: str | None = None
) -> None:
    """Sets defaults for the magics, as nvcc4jupyter's function of this name does. `%config CudaMagics` has more."""
    shell = get_ipython()
    magics = shell and shell.magics_manager.registry.get(CudaMagics.__name__)
    if magics is None:
        raise UsageError("set_defaults is for the magics: run %load_ext cudadbg first.")
    given = {"compiler_args": compiler_args, "profiler_args": profiler_args, "profiler": profiler}
    try:
        for name, value in given.items():
            if value is not None:
                setattr(magics, name, getattr(value, "value", value))
    except TraitError as error:
        raise UsageError(str(error)) from None
