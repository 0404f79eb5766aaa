"""What cudadbg adds to nvcc's commands, and takes out of them."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from cudadbg._build.flags import Flag, Settings
from cudadbg._build.includes import preprocess
from cudadbg._build.plan import Plan, Step
from cudadbg._build.runner import Runner
from cudadbg._build.source import with_bytes_escaped
from cudadbg._build.toolkit import Toolkit, wheel_folders
from cudadbg._build.tree import OWN_HEADERS, SourceTree

NVIDIA_LIBRARY = re.compile(
    r"-l(?:cuda|(?:cu(?:dart|dadevrt|blas|dnn|fft|file|libos|pti|rand|solver|sparse|tensor)|nv|npp|nccl)[\w-]*)"
)
# The runtime, the driver, and libraries such as cuBLAS, cuFFT, NPP, NCCL, NVRTC and NVML.
NVIDIA_FUNCTION = re.compile(
    r"(?:__cuda|cuda|cu(?:blas|dnn|fft|rand|solver|sparse|tensor|pti)?|nccl|npp[is]?|nv(?:rtc|ml|jpeg|tx)?)[A-Z]\w*"
)
STAND_IN_HEADERS = OWN_HEADERS / "stand_ins"
_OLD_CALLS = {
    "cudaThreadSynchronize": "cudaDeviceSynchronize()",
    "cudaThreadExit": "cudaDeviceReset()",
    "cudaMemPrefetchAsync": "the form that takes a cudaMemLocation and flags",
    "cudaMemAdvise": "the form that takes a cudaMemLocation",
}


def nvcc_flags(settings: Settings, toolkit: Toolkit, on_cpu: bool, observed: bool = False) -> list[Flag]:
    """An `observed` program gets the shared runtime, whose calls can be seen from outside."""
    flags = [Flag("-gencode", f"arch=compute_{settings.virtual},code=sm_{settings.real}")]
    flags += [Flag("-Wno-deprecated-gpu-targets"), *([] if settings.debug else [Flag("-lineinfo")])]
    flags += [Flag("-L", str(folder)) for folder in _library_dirs(toolkit)]
    if on_cpu:
        flags += [flag for flag in settings.flags if flag.name not in ("-cudart", "-cudadevrt")]
        flags += [Flag("-shared"), Flag("-Xcompiler", "-fPIC"), Flag("-cudart", "none"), Flag("-cudadevrt", "none")]
        return [*flags, Flag("-nodlink")]
    if observed and not settings.has("-cudart"):
        flags.append(Flag("-cudart", "shared"))
    # The device link has work only with relocatable code, which the user's own options may bring in.
    return [*flags, *(settings.flags or [Flag("-nodlink")])]


def adjust(plan: Plan, tree: SourceTree, toolkit: Toolkit, on_cpu: bool) -> None:
    names = [f"-fmacro-prefix-map={path}={name}" for path, name in tree.prefix_map().items() if "=" not in name]
    for unit in plan.units:
        unit.to_object.argv += names
    for step in plan.preprocessing:
        source = next((path for path in tree.units if str(path) in step.argv), tree.units[0])
        step.argv = [str(tree.compiled_for(source)) if word == str(source) else word for word in step.argv]
        step.last_resort = tree.last_resort(source)
        step.argv += [*tree.search_flags(source), *library_headers(toolkit, on_cpu), *names]
        step.argv += ["-MD", "-MF", f"{step.output}.d", *([] if step in plan.host_files else old_calls(toolkit))]
    for step in (*plan.host_files, *(unit.to_object for unit in plan.units)):
        step.argv[1:1] = tree.debug_flags()  # first, so that the user's own -g wins
    adjust_link(plan.link[-1], toolkit, on_cpu)


def library_headers(toolkit: Toolkit, on_cpu: bool) -> list[str]:
    """For g++: where to look for the headers that the toolkit lacks."""
    folders = [folder / "include" for folder in wheel_folders(toolkit.version[0])] + [STAND_IN_HEADERS] * on_cpu
    return [word for folder in folders for word in ("-idirafter", str(folder))]


def old_calls(toolkit: Toolkit) -> list[str]:
    return ["-include", str(OWN_HEADERS / "old_calls.h")] if toolkit.version[0] >= 13 else []


def adjust_link(link: Step, toolkit: Toolkit, on_cpu: bool) -> None:
    if on_cpu:
        link.argv = [word for word in link.argv if not NVIDIA_LIBRARY.fullmatch(word)]
        # As in an executable, the program's own globals win over the C library's, and `main` must exist.
        link.argv += ["-Wl,-Bsymbolic,-z,defs,--warn-unresolved-symbols,--require-defined=main", "-pthread", "-ldl"]
    else:
        folders = _library_dirs(toolkit)
        link.argv = [_versioned(word, folders) for word in link.argv]
        link.argv += [word for folder in folders for word in ("-Xlinker", f"-rpath={folder}")]


def run_preprocessor(runner: Runner, plan: Plan, step: Step) -> tuple[str, list[str]]:
    """Runs a step that reads the user's source. Returns its messages, and the folders that it searched."""
    result = preprocess(runner, [locate(plan, step.argv[0]), *step.argv[1:]], plan.env, step.last_resort)
    if step not in plan.host_files and not (data := Path(step.output).read_bytes()).isascii():
        text = with_bytes_escaped(data.decode(errors="surrogateescape"))
        Path(step.output).write_bytes(text.encode(errors="surrogateescape"))
    return result


def device_link(plan: Plan, settings: Settings, cubins: Sequence[str], output: Path) -> list[str]:
    """An nvlink command that reports each kernel's resources."""
    words = plan.link[0].argv[1:]
    libraries = [word for word in words if word.startswith(("-L", "-l")) or word.endswith((".a", ".o"))]
    own_objects = {step.output for step in (*plan.host_files, *(unit.to_object for unit in plan.units))}
    command = [locate(plan, "nvlink"), "-v", f"--arch=sm_{settings.real}", *cubins, "-o", str(output)]
    return [*command, *(word for word in libraries if word not in own_objects), "-lcudadevrt"]


def locate(plan: Plan, program: str) -> str:
    return shutil.which(program, path=plan.env.get("PATH")) or program


def old_call_notes(binary: bytes) -> Iterator[str]:
    """Each function of `old_calls.h` leaves a mark in a program that uses it."""
    for name, replacement in _OLD_CALLS.items():
        if f"cudadbg-old-call:{name}".encode() in binary:
            what = f"{name}()" if replacement.endswith(")") else f"this form of {name}()"
            yield f"CUDA 13 removed {what}, so cudadbg supplied it. For plain nvcc, use {replacement}."


def wants_messages(settings: Settings) -> bool:
    """Whether the options ask for warnings or statistics."""
    words = [word for flag in settings.flags for word in flag.words()]
    return any(re.search(r"(?:^|[, ])(?:-W(?!no-|l,)|-v\b|--verbose|--?res(?:ource)?-usage)", word) for word in words)


def _library_dirs(toolkit: Toolkit) -> list[Path]:
    """Libraries such as cuBLAS may come from wheels while the compiler is the system's."""
    wheels = [folder / "lib" for folder in wheel_folders(toolkit.version[0]) if (folder / "lib").is_dir()]
    return list(dict.fromkeys([*toolkit.library_dirs, *wheels]))


def _versioned(word: str, folders: Sequence[Path]) -> str:
    """Wheels hold `libcublas.so.13` but no `libcublas.so`, which is what `-lcublas` looks for."""
    if NVIDIA_LIBRARY.fullmatch(word):
        for folder in folders:
            if any((folder / f"lib{word[2:]}{suffix}").exists() for suffix in (".so", ".a")):
                break
            if found := min(folder.glob(f"lib{word[2:]}.so.*"), default=None):
                return f"-l:{found.name}"
        else:
            if word == "-lcuda" and not any((folder / "stubs/libcuda.so").exists() for folder in folders):
                return "-l:libcuda.so.1"
    return word
