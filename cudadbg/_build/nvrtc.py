"""Compiles kernels alone to PTX: with NVRTC, or with nvcc where NVRTC is missing or cannot take the source."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cudadbg._build import commands
from cudadbg._build.flags import Flag, Settings
from cudadbg._build.includes import reachable, would_find
from cudadbg._build.plan import make_plan
from cudadbg._build.runner import Runner, ToolError, read_dependencies
from cudadbg._build.source import HEADER_SUFFIXES
from cudadbg._build.toolkit import (
    Toolkit,
    find_host_compiler,
    find_toolkit,
    install_hint,
    usable_toolkits,
    wheel_folders,
)
from cudadbg._build.tree import OWN_HEADERS, SourceTree
from cudadbg._card import Card
from cudadbg._errors import SetupError

# NVRTC has no standard library. What kernels use of these headers is built in, or is in `nvrtc_prelude.h`.
_STANDARD_HEADERS = (
    *(f"{name}.h" for name in ("assert", "float", "limits", "math", "stddef", "stdint", "stdio", "stdlib", "string")),
    *("cassert", "cfloat", "climits", "cmath", "cstddef", "cstdint", "cstdio", "cstdlib", "cstring", "iostream"),
    *("cuda.h", "cuda_runtime.h", "cuda_runtime_api.h", "device_launch_parameters.h"),
)
_HOST_ONLY = ("-O", "-L", "-l", "-g", "-Xcompiler", "-Xlinker", "-Xptxas", "-cudart", "-cudadevrt", "-rdc", "-x")
_ALWAYS_ON = ("--expt-relaxed-constexpr", "-expt-relaxed-constexpr", "--extended-lambda", "--expt-extended-lambda")
_INSTANCE = "__cudadbg_instance"


@dataclass
class Compiled:
    ptx: str
    symbols: list[str]  # one for each template instance that was asked for
    read: list[str]  # the files that it was made from
    searched: list[str]  # the folders where headers were sought
    label: str


def compile_kernels(
    runner: Runner, tree: SourceTree, settings: Settings, toolkit: Toolkit, instantiate: Sequence[str]
) -> Compiled:
    has_nvcc = not toolkit.defect and find_host_compiler()
    try:
        # NVRTC's DWARF leaves out the shared variables of a function.
        compiled = None if settings.debug and has_nvcc else _with_nvrtc(runner, tree, settings, toolkit, instantiate)
        if compiled and not (has_nvcc and _only_nvcc_reads_rightly(tree, compiled.read)):
            return compiled
    except ToolError:
        if not has_nvcc:
            raise
    if not has_nvcc:
        raise SetupError(f"Kernels need NVRTC, which was not found. {install_hint(toolkit.version[0])}")
    return compile_with_nvcc(runner, tree, settings, toolkit, instantiate)


def compile_as_given(
    runner: Runner, toolkit: Toolkit, file: Path, options: Sequence[str], instantiate: Sequence[str]
) -> str:
    """The PTX that NVRTC makes with these options alone."""
    if not (answer := _ask(runner, toolkit, file=str(file), name=str(file), options=list(options), instantiate=list(instantiate))):
        raise SetupError("NVRTC was not found.")
    return str(answer["ptx"])


def kernel_toolkit(card: Card | None) -> Toolkit:
    """The first that has an NVRTC of its own, which is sure to suit its ptxas."""
    for toolkit in usable_toolkits(card):
        if any(library.parent in toolkit.library_dirs for library in nvrtc_libraries(toolkit)):
            return toolkit
    return find_toolkit(card)


def nvrtc_version(toolkit: Toolkit) -> tuple[int, int] | None:
    with Runner() as runner:
        answer = _ask(runner, toolkit, file=None)
    return (answer["version"][0], answer["version"][1]) if answer else None


def nvrtc_libraries(toolkit: Toolkit) -> list[Path]:
    """The toolkit's own NVRTC, or else a wheel's, after the library of built-ins that it looks for by name."""
    major = toolkit.version[0]
    for folder in (*toolkit.library_dirs, *(folder / "lib" for folder in wheel_folders(major))):
        if (library := folder / f"libnvrtc.so.{major}").exists():
            return [*sorted(folder.glob(f"libnvrtc-builtins.so.{major}.*"))[:1], library]
    return []


def _with_nvrtc(
    runner: Runner, tree: SourceTree, settings: Settings, toolkit: Toolkit, instantiate: Sequence[str]
) -> Compiled | None:
    standard = runner.folder / "standard"
    standard.mkdir()
    for name in _STANDARD_HEADERS:
        (standard / name).touch()
    unit = tree.units[0]
    own = [*map(str, tree.first_resort(unit)), *settings.values("-I"), *settings.values("-isystem")]
    wheels = [folder / "include" for folder in wheel_folders(toolkit.version[0])]
    options = [f"-arch=compute_{settings.virtual}", "-default-device", f"--pre-include={OWN_HEADERS}/nvrtc_prelude.h"]
    options += [*([] if settings.debug else ["-lineinfo"]), *_nvrtc_options(settings)]

    def attempt(last: Sequence[Path]) -> Compiled | None:
        folders = [*own, *map(str, (standard, *toolkit.include_dirs, *wheels, *last))]
        # NVRTC is handed the text, and looks for quoted names beside the file that it is told the text is from.
        name, flags = str(tree.compiled_for(unit)), [*options, *(f"-I{folder}" for folder in folders)]
        answer = _ask(runner, toolkit, file=str(unit), name=name, options=flags, instantiate=list(instantiate))
        if not answer:
            return None
        words = [word for flag in settings.flags for word in flag.words()]
        read = reachable([name], [*own, *map(str, last)], words)
        return Compiled(answer["ptx"], answer["symbols"], read, folders, "NVRTC {}.{}".format(*answer["version"]))

    try:
        return attempt([] if tree.in_place else [tree.folder])
    except ToolError as error:
        if not would_find(tree.last_resort(unit), str(error)):
            raise
    return attempt(tree.last_resort(unit))


def _only_nvcc_reads_rightly(tree: SourceTree, read: Sequence[str]) -> bool:
    """NVRTC has no folders for quoted names alone, and does not end a header's line at a lone carriage return."""
    headers = (Path(file) for file in read if Path(file).suffix in HEADER_SUFFIXES)
    return bool(tree.first_resort(tree.units[0])) or any(re.search(rb"\r(?!\n)", it.read_bytes()) for it in headers)


def _ask(runner: Runner, toolkit: Toolkit, **request: object) -> dict[str, Any]:
    asked, answered = runner.folder / "request.json", runner.folder / "answer.json"
    path, libraries = list(filter(None, map(str, sys.path))), list(map(str, nvrtc_libraries(toolkit)))
    request |= {"python_path": path, "libraries": libraries, "ptxas_version": toolkit.version}
    asked.write_text(json.dumps(request))
    runner.run([sys.executable, "-I", "-S", Path(__file__).with_name("nvrtc_main.py"), asked, answered])
    return dict(json.loads(answered.read_text()))


def _nvrtc_options(settings: Settings) -> Iterator[str]:
    for name in ("-D", "-U", "-include"):
        yield from (f"{name}={value}" if name == "-include" else name + value for value in settings.values(name))
    for flag in settings.flags:
        if flag.name not in ("-D", "-U", "-include", "-I", "-isystem", *_HOST_ONLY, *_ALWAYS_ON):
            yield "=".join(flag.words())


def compile_with_nvcc(
    runner: Runner, tree: SourceTree, settings: Settings, toolkit: Toolkit, instantiate: Sequence[str]
) -> Compiled:
    instances = runner.folder / "instances.cu"
    with instances.open("w", encoding="utf-8") as file:
        file.write('#line 1 "template arguments"\n')
        file.writelines(f"__device__ auto {_INSTANCE}{index} = &{each};\n" for index, each in enumerate(instantiate))
    flags = [flag for flag in commands.nvcc_flags(settings, toolkit, False) if flag.name != "-rdc"]
    plan = make_plan(runner, toolkit.tool("nvcc"), [*flags, Flag("-x", "cu")], tree.units[:1], runner.folder / "unused")
    commands.adjust(plan, tree, toolkit, False)
    (unit,) = plan.units
    unit.fix_module_id()
    first, *rest = unit.to_ptx
    source = str(tree.compiled_for(tree.units[0]))
    first.argv = [*(str(instances) if word == source else word for word in first.argv), "-include", source]
    first.argv += ["-idirafter", str(commands.STAND_IN_HEADERS)]  # no host code will run, on either back end
    _, searched = commands.run_preprocessor(runner, plan, first)
    for step in rest:
        runner.run([commands.locate(plan, step.argv[0]), *step.argv[1:]], plan.env)
    ptx = unit.ptx_file.read_text(errors="replace")
    marker = re.compile(rf"^.*\b{_INSTANCE}(\d+) = ([\w$]+);\n", re.M)
    symbols = [symbol for _, symbol in sorted(marker.findall(ptx), key=lambda pair: int(pair[0]))]
    read = read_dependencies(Path(first.value("-MF")))
    return Compiled(marker.sub("", ptx), symbols, read, searched, toolkit.label)
