"""Prepares to run a program's host code: builds what it links to, and finds the lines of its addresses."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from cudadbg._build.names import base_name, function_name
from cudadbg._build.native import build_native
from cudadbg._build.toolkit import Toolkit
from cudadbg._errors import SetupError

_RUNTIME = Path(__file__).with_name("runtime")
# The runtime, the driver, and libraries such as cuBLAS, cuFFT, NPP, NCCL, NVRTC and NVML.
_NVIDIA_FUNCTION = re.compile(
    r"(__cuda|cuda|cu|cublas|cudnn|cufft|curand|cusolver|cusparse|cutensor|cupti|nccl|npp[is]?|nvrtc|nvml|nvjpeg)[A-Z]\w*"
)

Frames = tuple[tuple[str, int], ...]


def stand_ins(program: str) -> list[str]:
    """The stand-in runtime, then stubs that refuse by name whatever else of NVIDIA's the program calls."""
    runtime = build_native(
        "cpu-runtime", [_RUNTIME / "calls.cpp", _RUNTIME / "process.cpp"], libraries=["-ldl"], cuda_headers=True
    )
    wanted = filter(_NVIDIA_FUNCTION.fullmatch, _symbols(program, "--undefined-only"))
    missing = sorted(set(wanted) - set(_symbols(str(runtime), "--defined-only")))
    if not missing:
        return [str(runtime)]
    listed = "".join(f"REFUSE({name})" for name in missing)
    return [str(runtime), str(build_native("cpu-refusals", [_RUNTIME / "refusals.cpp"], flags=[f"-DMISSING={listed}"]))]


def real_runtime(toolkit: Toolkit) -> str:
    name = f"libcudart.so.{toolkit.version[0]}"
    return next((str(folder / name) for folder in toolkit.library_dirs if (folder / name).exists()), name)


def source_lines(library: str, offsets: Sequence[int], kernel: str | None = None) -> Frames:
    """The file and line of each address, with the calls that were inlined there.

    A launch passes through a host function that is named after its `kernel` and has its line. That one is left out.
    """
    if not offsets:
        return ()
    listing = _binutil("addr2line", "--inlines", "--functions", "--exe", library, *map(hex, offsets))
    frames = re.findall(r"^(.+)\n(.+):([1-9]\d*)(?: \(.*\))?$", listing, re.M)
    if kernel:
        stubs = (frame for frame in frames if base_name(function_name(frame[0])) == base_name(kernel))
        if stub := next(stubs, None):
            frames = frames[frames.index(stub) + 1 :]
    return tuple((path, int(line)) for _, path, line in frames)


def _symbols(library: str, which: str) -> list[str]:
    return [line.split()[-1].partition("@")[0] for line in _binutil("nm", "--dynamic", which, library).splitlines()]


def _binutil(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="surrogateescape").stdout
    except FileNotFoundError:
        raise SetupError(f"Whole programs on the CPU need {command[0]}. On Debian: apt install binutils.") from None
