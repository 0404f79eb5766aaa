"""`cudadbg nvcc`: takes nvcc's command line, and writes what nvcc would, but for the watchdog."""

from __future__ import annotations

import os
import re
import shlex
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from cudadbg._build import commands
from cudadbg._build.flags import Flag, Settings, parse_flags, read_settings, values_of
from cudadbg._build.objects import compile_object
from cudadbg._build.runner import Runner, ToolError
from cudadbg._build.toolkit import Toolkit, find_toolkit, require_host_compiler
from cudadbg._card import Card
from cudadbg._errors import CompileError, SetupError, UsageError
from cudadbg._frontend import head_start
from cudadbg._frontend.target import choose_target
from cudadbg._frontend.transcript import print_output
from cudadbg._options import Options
from cudadbg._process.interrupts import interrupted_by

_SHORT_NAMES = {
    **{"--compile": "-c", "--device-c": "-dc", "--device-w": "-dw", "--device-link": "-dlink", "--lib": "-lib"},
    **{"--link": "-link", "--run": "-run", "--keep": "-keep", "--save-temps": "-keep", "-save-temps": "-keep"},
    **{"--generate-dependencies-with-compile": "-MD", "--generate-nonsystem-dependencies-with-compile": "-MMD"},
    **{"--generate-dependency-targets": "-MP", "--verbose": "-v"},
}
# These say what to write and where, so no step needs them.
_OWN = {*_SHORT_NAMES.values(), "-o", "-odir", "-keep-dir", "-MF", "-MT", "-run-args", "-arbin"}
_FOR_NVCC_ITSELF = re.compile(
    r"--?(?:ptx|cubin|fatbin|cuda|optix-ir|ltoir|E|preprocess|MM?|generate(?:-nonsystem)?-dependencies|"
    r"V|version|h|help|list-gpu-(?:code|arch)|(?:code|arch)-ls)"
)
_REFUSED = {
    r"shared": "the watchdog runs whole programs, and a shared library is none. Link its objects into the program",
    r"r|relocatable-link|hls|host-linker-script|aug-hls|augment-host-linker-script": "it links a program only whole",
    r"dryrun|time|clean|clean-targets|fdevice-time-trace|fdevice-syntax-only": "its steps are not nvcc's own",
    r"pg|profile": "a profile would be the watchdog's as much as the program's",
}
_SOURCE = re.compile(r"\.(?:cu|c|cc|cpp|cxx)$")
_LINKED = re.compile(r"\.(?:o|obj|a|lib|so(?:\.\d+)*)$")
_MAX_OPTION_FILES = 15


class _Command:
    def __init__(self, words: Sequence[str]) -> None:
        self.inputs: list[str] = []
        self.flags: list[Flag] = []
        for flag in _expanded(words):
            name = flag.name
            # Any other bare word is the value of the option before it.
            if not name.startswith("-") and (_SOURCE.search(name) or _LINKED.search(name) or os.path.isfile(name)):
                self.inputs.append(name)
            else:
                self.flags.append(Flag(_SHORT_NAMES.get(name, name), flag.value))
        self.sources = [each for each in self.inputs if not _LINKED.search(each)]

    def has(self, *names: str) -> bool:
        return any(flag.name in names for flag in self.flags)

    def value(self, name: str) -> str | None:
        return next((flag.value for flag in reversed(self.flags) if flag.name == name), None)

    def output(self, default: str) -> str:
        path = self.value("-o") or os.path.join(self.value("-odir") or "", default)
        if os.path.realpath(path) in map(os.path.realpath, self.inputs):
            raise UsageError(f"The output {path} would overwrite an input.")
        return path

    def check(self) -> None:
        to_host = [word for value in values_of(self.flags, "-Xcompiler") for word in value.split()]
        for name in [*(flag.name.partition("=")[0] for flag in self.flags), *{"-shared", "-pg"}.intersection(to_host)]:
            for pattern, reason in _REFUSED.items():
                if re.fullmatch(f"--?(?:{pattern})", name):
                    raise UsageError(f"`cudadbg nvcc` cannot honour {name}: {reason}.")
        if not self.inputs:
            raise UsageError("There is no input file. `cudadbg nvcc` takes nvcc's arguments, such as: x.cu -o x")
        for each in self.inputs:
            if not os.path.exists(each):
                raise UsageError(f"Cannot read {each}: No such file or directory.")
            if each in self.sources and not (_SOURCE.search(each) or self.has("-x")):
                raise UsageError(f"`cudadbg nvcc` cannot compile {each}. It takes CUDA, C and C++ source; see -x.")
        if len(self.sources) > 1 and self.has("-c", "-dc", "-dw") and self.has("-o"):
            raise UsageError("-o names one object, so it cannot go with several source files.")

    def settings(self, card: Card, toolkit: Toolkit) -> Settings:
        words = [word for flag in self.flags if flag.name not in _OWN for word in flag.words()]
        settings = read_settings(Options(compiler_args=(*words, *["-dc"] * self.has("-dc"))), card, toolkit)
        settings.notes += ["-v was left out: the steps are not nvcc's own."] * self.has("-v")
        return settings


def nvcc(words: Sequence[str]) -> int:
    command = _Command(words)
    card = choose_target(Options()).card
    toolkit = find_toolkit(card)
    if toolkit.defect:
        raise SetupError(toolkit.defect)
    if any(_FOR_NVCC_ITSELF.fullmatch(flag.name) for flag in command.flags):
        folders = [
            os.environ.get("CPLUS_INCLUDE_PATH"),
            *commands.library_headers(toolkit, card.backend == "cpu")[1::2],
        ]
        os.environ["CPLUS_INCLUDE_PATH"] = ":".join(filter(None, folders))  # nvcc would hand an option to a shell
        _become([str(toolkit.tool("nvcc")), *words])
    command.check()
    with interrupted_by(signal.SIGTERM, signal.SIGHUP), Runner() as runner:
        try:
            program = _build(command, runner, card, toolkit)
        except CompileError as error:
            # With no prefix, since editors read the lines.
            print(re.sub(rf"{re.escape(str(runner.folder))}/\d+/", "", str(error)), file=sys.stderr)
            return 2
    if program and command.has("-run"):
        arguments = [word for each in values_of(command.flags, "-run-args") for word in each.split()]
        _become([os.path.join(".", program), *arguments])
    return 0


def _build(command: _Command, runner: Runner, card: Card, toolkit: Toolkit) -> str | None:
    """Gives the executable's path, if it writes one."""
    settings = command.settings(card, toolkit)
    for note in settings.notes:
        print(f"cudadbg: {note}", file=sys.stderr)

    def compiled(index: int, source: str, target: str) -> Path:
        output = runner.folder / str(index) / f"{Path(source).stem}.o"
        output.parent.mkdir()
        keep_in = (command.value("-keep-dir") or ".") if command.has("-keep") else None
        if keep_in and not os.path.isdir(keep_in):
            raise UsageError(f"There is no folder {keep_in} for -keep-dir.")
        outcome = compile_object(
            source, output, settings, card, toolkit, system_headers=not command.has("-MMD"), keep_in=keep_in
        )
        print_output("stderr", outcome.messages)
        if command.has("-MD", "-MMD"):
            rule = _rule(command.value("-MT") or _for_make(target), outcome.read, with_phony=command.has("-MP"))
            _write(command.value("-MF") or f"{os.path.splitext(target)[0]}.d", os.fsencode(rule))
        return output

    if command.has("-c", "-dc", "-dw"):
        for index, source in enumerate(command.sources):
            target = command.output(f"{Path(source).stem}.o")
            _write(target, compiled(index, source, target).read_bytes())
        return None
    target = command.output("a.a" if command.has("-lib") else "a_dlink.o" if command.has("-dlink") else "a.out")
    inputs = [
        str(compiled(at, each, target)) if each in command.sources else each for at, each in enumerate(command.inputs)
    ]
    if command.has("-lib", "-dlink"):
        made = runner.folder / "made"
        # Device code is linked with the program, so the object of -dlink is empty.
        empty: list[str | Path] = [require_host_compiler(), "-c", "-x", "c", os.devnull, "-o", made]
        try:
            runner.run([command.value("-arbin") or "ar", "qcs", made, *inputs] if command.has("-lib") else empty)
        except ToolError as error:
            raise CompileError(str(error).strip()) from None
        _write(target, made.read_bytes())
        return None
    from cudadbg._build.executable import as_script, link  # `-c` has no need of NumPy
    from cudadbg._build.finish import finish

    with head_start.preparing_device(card.backend):
        executable = link(inputs, settings, toolkit)
        finish(executable, Options(), card)  # for its errors, and so that the first run finds it in the cache
    _write(target, as_script(executable), mode=0o777)
    return target


def _expanded(words: Sequence[str], depth: int = 0) -> Iterator[Flag]:
    for flag in parse_flags(words):
        if flag.name != "-optf":
            yield flag
        for path in values_of([flag], "-optf"):
            if depth == _MAX_OPTION_FILES:
                raise UsageError(f"The options file {path} includes itself.")
            try:
                more = shlex.split(os.fsdecode(Path(path).read_bytes()))
            except (OSError, ValueError) as error:
                raise UsageError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
            yield from _expanded(more, depth + 1)


def _rule(target: str, files: Sequence[str], *, with_phony: bool) -> str:
    names = list(map(_for_make, files))
    return f"{target} : " + " \\\n    ".join(names) + "\n" + "".join(f"\n{each}:\n" for each in names[1:] if with_phony)


def _for_make(path: str) -> str:
    return re.sub(r"[ #]", r"\\\g<0>", path).replace("$", "$$")


def _write(path: str, data: bytes, mode: int = 0o666) -> None:
    try:
        if os.path.isfile(path):  # and not /dev/null
            os.unlink(path)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
            file.write(data)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


def _become(argv: list[str]) -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execv(argv[0], argv)
    except OSError as error:
        raise UsageError(f"Cannot run {argv[0]}: {error.strerror}.") from None
