"""Links objects into the file that `cudadbg nvcc` writes: a shell script, followed by all that a run needs.

The back end is known only when it runs. So this link joins the user's objects into one, and `finish.py` does the rest.
"""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from cudadbg._artifacts import EXECUTABLE_HEAD, SourceFile
from cudadbg._build.commands import NVIDIA_LIBRARY
from cudadbg._build.elf import Elf
from cudadbg._build.flags import Flag, Settings
from cudadbg._build.objects import SECTION, TWIN_PREFIX, AsTyped, Compiled, pack, unpack
from cudadbg._build.runner import Runner, ToolError
from cudadbg._build.toolkit import Toolkit, require_host_compiler
from cudadbg._errors import CompileError, UsageError
from cudadbg._process.python import PACKAGE_HOME

_SCRIPT = """\
export CUDADBG_ARGV0="$0"
[ -x {python} ] && exec {python} -c {boot} run "$0" -- "$@"
exec cudadbg run "$0" -- "$@"
\0"""
# The path leaves out the working folder, where a user's `queue.py` could stand in for a library.
_BOOT = "import sys; sys.path[:] = [*filter(None, sys.path), {home!a}]; import cudadbg.__main__"
_FOR_THE_COMPILER = ("-x", "-I", "-isystem", "-include", "-D", "-U", "-rdc", "-nodlink", "--no-device-link", "-l", "-L")
_SHARED_LIBRARY = re.compile(r"\.so(?:\.\d+)*$")


class Executable(msgspec.Struct):
    code: bytes  # one object, with all the host code
    files: list[Compiled]
    arguments: tuple[str, ...]  # for nvcc's link
    libraries: list[str]  # the user's shared ones, which stay where they are
    folder: str  # that `arguments` may name paths from
    foreign: list[str]  # the inputs that have device code from another compiler

    @property
    def sources(self) -> list[SourceFile]:
        return list({each.name: each for file in self.files for each in file.sources.values()}.values())


def link(inputs: Sequence[str], settings: Settings, toolkit: Toolkit) -> Executable:
    """Takes in objects and static libraries, those that `-l` names too."""
    folders = [os.path.abspath(each) for each in settings.values("-L")]
    flags = [flag for flag in settings.flags if flag.name not in _FOR_THE_COMPILER]
    flags += [Flag("-L", each) for each in folders]
    static, shared = [], []
    for each in [*inputs, *(_library(name, folders) for name in settings.values("-l"))]:
        named = re.sub(r"^lib(.+?)\.(?:a|so[\d.]*)$", r"-l\1", os.path.basename(each))
        if each.startswith("-l") or NVIDIA_LIBRARY.fullmatch(named):
            flags.append(Flag("-l", named[2:]))
            flags += [Flag("-L", os.path.dirname(os.path.abspath(each)))] if each != named else []
        elif _SHARED_LIBRARY.search(each):
            shared.append(os.path.abspath(each))
        else:
            static.append(each)
    with Runner() as runner:
        joined = runner.folder / "program.o"
        command = [str(require_host_compiler()), "-r", "-nostdlib", "-Wl,--undefined=main,--start-group", *static]
        try:
            runner.run([*command, "-Wl,--end-group", "-o", joined])
            elf = Elf(joined.read_bytes())
            runner.run(["objcopy", f"--remove-section={SECTION}", "-w", f"--strip-symbol={TWIN_PREFIX}*", joined])
        except ToolError as error:
            raise CompileError(AsTyped(runner, toolkit, os.getcwd()).scrub(str(error)).strip()) from None
        code = joined.read_bytes()
    section = elf.named(SECTION)
    files = list(unpack(b"" if section is None else elf.contents(section).tobytes(), Compiled, "An object"))
    _tell_names_apart(files)
    has_foreign = elf.named(".nvFatBinSegment") is not None
    foreign = [each for each in static if has_foreign and b".nvFatBinSegment\0" in Path(each).read_bytes()]
    arguments = tuple(word for flag in flags for word in flag.words())
    return Executable(code, files, arguments, shared, os.getcwd(), foreign)


def as_script(executable: Executable) -> bytes:
    script = _SCRIPT.format(python=shlex.quote(sys.executable), boot=shlex.quote(_BOOT.format(home=PACKAGE_HOME)))
    return EXECUTABLE_HEAD + os.fsencode(script) + pack(executable)


def read_executable(path: Path) -> Executable:
    try:
        data = path.read_bytes().partition(b"\0")[2]
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    for executable in unpack(data, Executable, str(path)):
        return executable
    raise UsageError(f"{path} is damaged. Compile it again.")


def _library(name: str, folders: Sequence[str]) -> str:
    """Its path if it is in one of the user's folders, as the linker would choose; or else the option."""
    files = [name[1:]] if name.startswith(":") else [f"lib{name}.so", f"lib{name}.a"]
    paths = (os.path.join(folder, file) for folder in folders for file in files)
    return next(filter(os.path.isfile, paths), f"-l{name}")


def _tell_names_apart(files: Sequence[Compiled]) -> None:
    """A report has one text for each name, but each object's names were chosen without the others."""
    texts: dict[str, list[str]] = {}
    for file in files:
        for path, source in file.sources.items():
            known = texts.setdefault(source.name, [])
            known += [source.text] * (source.text not in known)
            if count := known.index(source.text):
                file.sources[path] = replace(source, name=f"{source.name} ({count + 1})")
