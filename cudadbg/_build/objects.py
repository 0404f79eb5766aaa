"""Compiles one file to an object that suits either back end, for `cudadbg nvcc`.

The object has the file's host code, and no device code: in its place is an undefined symbol. A section of its own holds
the PTX and the sources, so these pass through `ar` and `ld -r` with the code that they belong to.
"""

from __future__ import annotations

import os
import re
import shutil
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from cudadbg._artifacts import Preprocessed, SourceFile
from cudadbg._build import commands
from cudadbg._build.flags import Settings, read_settings
from cudadbg._build.link import shared_names
from cudadbg._build.messages import compile_error
from cudadbg._build.nvcc import Steps
from cudadbg._build.plan import Plan, make_plan, module_id
from cudadbg._build.runner import Runner, ToolError, read_dependencies
from cudadbg._build.source import for_compiler, read_source, without_line_directives
from cudadbg._build.toolkit import Toolkit
from cudadbg._build.tree import SourceTree
from cudadbg._card import Card
from cudadbg._errors import UsageError
from cudadbg._options import Options
from cudadbg._ptx.files import file_table

SECTION = ".cudadbg"
# Any other linker stops at this name, which says what to do.
IMAGE_SYMBOL = "link_this_with_cudadbg_nvcc"
# The host's linker chooses among an archive's members, so each name that device code shares has a twin there.
TWIN_PREFIX = "cudadbg_device."
LINKER_FLAGS = ("-l", "-L", "-Xlinker", "-Xnvlink", "-cudart", "-cudadevrt")

_FORMAT = b"cudadbg1"
_NO_IMAGE = """\
#include "fatbinary_section.h"
extern "C" const __fatBinC_Wrapper_t __fatDeviceText __asm__("{symbol}"), __fatbinwrap{id} __asm__("{symbol}");
"""
_LINE_MARKER = re.compile(rb'^(#(?:line)? \d+ ")(?![/<])', re.M)

T = TypeVar("T")


class DeviceCode(msgspec.Struct):
    ptx: str
    source: Preprocessed
    is_relocatable: bool


class Compiled(msgspec.Struct):
    """What an object carries."""

    name: str
    sources: dict[str, SourceFile]  # the user's own files, by every path that the PTX or a line table may use
    toolkit: int  # its major version
    device: DeviceCode | None  # None for a C or C++ file


@dataclass
class Outcome:
    messages: str
    read: list[str]  # the files that it depends on, as the compiler spelled them


class AsTyped(SourceTree):
    """Messages keep the paths that the compiler was given, as editors expect."""

    def __init__(self, runner: Runner, toolkit: Toolkit, folder: str) -> None:
        super().__init__(runner.folder, [], [Path(folder)], toolkit)

    def scrub(self, text: str) -> str:
        return text.replace(f"{self.scratch}/", "")


def compile_object(
    source: str,
    output: Path,
    settings: Settings,
    card: Card,
    toolkit: Toolkit,
    *,
    system_headers: bool = True,
    keep_in: str | None = None,
) -> Outcome:
    """`system_headers` is whether they count among the files read, and `keep_in` a folder for intermediate files."""
    with Runner() as runner:
        tree, text = AsTyped(runner, toolkit, os.getcwd()), read_source(source)
        arguments = (f"-arch=sm_{settings.virtual}", *settings.arguments(without=(*LINKER_FLAGS, "-ccbin", "-x")))
        identity = module_id(Path(source).name, (os.path.abspath(source), text.data, arguments))
        try:
            flags = commands.nvcc_flags(settings, toolkit, on_cpu=True)  # position-independent, which suits both
            plan = make_plan(runner, toolkit.tool("nvcc"), flags, [source], runner.folder / "unused")
            (last,) = [*plan.host_files, *(unit.to_object for unit in plan.units)]
            last.argv = [last.argv[0], *tree.debug_flags(), *last.argv[1:], "-fno-lto"]
            plan.env["PWD"] = os.getcwd()  # line tables would spell it through any symbolic link
            given = _without_line_directives(source, text, runner.folder)
            for step in plan.preprocessing:
                step.argv = [each for word in step.argv for each in (given if word == source else [word])]
                step.argv += commands.library_headers(toolkit, card.backend == "cpu")
                step.argv += ["-MD" if system_headers else "-MMD", "-MF", f"{step.output}.d"]
                step.argv += commands.old_calls(toolkit) if plan.units else []
            steps, device = Steps(runner, plan, settings, card), None
            if texts := steps.compile_to_ptx(identity):
                (unit,), (ptx,) = plan.units, texts
                stand_in = _no_image(identity, shared_names(ptx) if settings.relocatable else {})
                Path(unit.fatbinary.value("--embedded-fatbin")).write_text(stand_in)
                runner.both(lambda: steps.assemble_plain(texts), lambda: steps.run([last]))
                frozen = Preprocessed(arguments, identity, _frozen(Path(unit.to_ptx[0].output)))
                device = DeviceCode(tree.with_stable_paths(ptx), frozen, settings.relocatable)
            lists = (read_dependencies(Path(step.value("-MF"))) for step in plan.preprocessing)
            read = list(dict.fromkeys([source, *(file for each in lists for file in each[1:])]))
            paths = [os.path.join(os.getcwd(), file) for file in read]
            paths += file_table(device.ptx).values() if device else ()
            sources = {path: own for path in paths if not tree.is_library(path) and (own := tree.source_at(path))}
            if keep_in is not None:
                _keep(runner.folder, Path(keep_in))
            record = runner.folder / "record"
            record.write_bytes(pack(Compiled(source, sources, toolkit.version[0], device)))
            runner.run(["objcopy", f"--add-section={SECTION}={record}", last.output, output])
        except ToolError as error:
            tree.add([os.path.abspath(source)])
            raise compile_error(str(error), tree, card.backend) from None
        notes = [*commands.old_call_notes(output.read_bytes()), *tree.notes()]
        return Outcome(tree.scrub("".join(steps.messages)) + "".join(f"cudadbg: {each}\n" for each in notes), read)


def plan_again(
    runner: Runner, index: int, arguments: Sequence[str], card: Card, toolkit: Toolkit
) -> tuple[Settings, Plan]:
    """The steps for a file that is gone. The caller puts a later step's input in place."""
    settings = read_settings(Options(compiler_args=tuple(arguments)), card, toolkit)
    flags = commands.nvcc_flags(settings, toolkit, card.backend == "cpu")
    file = runner.folder / f"cudadbg_unit{index}.cu"
    return settings, make_plan(runner, toolkit.tool("nvcc"), flags, [file], runner.folder / "unused")


def pack(value: object) -> bytes:
    try:
        data = zlib.compress(msgspec.msgpack.encode(value), 1)
    except UnicodeError:
        raise UsageError("A path or an option is not UTF-8, so it cannot be kept in the output.") from None
    return _FORMAT + data


def unpack(data: bytes, kind: type[T], what: str) -> Iterator[T]:
    """Each of the values that were packed one after another."""
    while data:
        if not data.startswith(_FORMAT):
            raise UsageError(f"{what} was made by another version of cudadbg. Compile it again.")
        reader = zlib.decompressobj()
        try:
            yield msgspec.msgpack.decode(reader.decompress(data[len(_FORMAT) :]), type=kind)
        except (zlib.error, msgspec.DecodeError):
            raise UsageError(f"{what} is damaged. Compile it again.") from None
        data = reader.unused_data


def _no_image(identity: str, names: dict[str, bool]) -> str:
    """What the host code includes in place of the device code."""
    twins = {TWIN_PREFIX + name: defines for name, defines in names.items()}
    lines = [f".weak {twin}; .set {twin}, 0" if defines else f".globl {twin}" for twin, defines in twins.items()]
    return _NO_IMAGE.format(symbol=IMAGE_SYMBOL + identity, id=identity) + "".join(f'__asm__("{it}");\n' for it in lines)


def _without_line_directives(path: str, source: SourceFile, scratch: Path) -> list[str]:
    """What g++ is given for the file, so that its lines keep the numbers that the user sees."""
    text = for_compiler(source.data)
    if (plain := without_line_directives(text)) == text:
        return [path]
    copy = scratch / "source" / Path(path).name
    copy.parent.mkdir()
    copy.write_bytes(f'#line 1 "{_escaped(path)}"\n{plain}'.encode(errors="surrogateescape"))
    return ["-iquote", os.path.dirname(path) or ".", str(copy)]


def _frozen(preprocessed: Path) -> bytes:
    """With paths that mean the same from any folder."""
    folder = os.fsencode(_escaped(os.path.join(os.getcwd(), "")))
    return zlib.compress(_LINE_MARKER.sub(lambda found: found[1] + folder, preprocessed.read_bytes()), 1)


def _escaped(path: str) -> str:
    return re.sub(r'["\\]', r"\\\g<0>", path)


def _keep(scratch: Path, folder: Path) -> None:
    for file in scratch.iterdir():
        if file.suffix in (".ii", ".ptx", ".cubin") and not file.name.endswith(".plain.ptx"):
            shutil.copy(file, folder / file.name.replace(".plain.", "."))
