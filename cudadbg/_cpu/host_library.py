"""Builds what a program's host code links to."""

from __future__ import annotations

import hashlib
import subprocess
from pathlib import Path

from cudadbg._build import cache
from cudadbg._build.commands import NVIDIA_FUNCTION
from cudadbg._build.native import build_native
from cudadbg._build.toolkit import Toolkit

_RUNTIME = Path(__file__).with_name("runtime")


def build_runtime() -> Path:
    """The stand-in runtime. It is the same for every program, so it is compiled once."""
    sources = [_RUNTIME / "calls.cpp", _RUNTIME / "process.cpp"]
    return build_native("cpu-runtime", sources, libraries=["-ldl"], cuda_headers=True)


def stand_ins(program: str) -> list[str]:
    """The stand-in runtime, then stubs that refuse by name whatever else of NVIDIA's the program calls."""
    runtime = build_runtime()
    wanted = filter(NVIDIA_FUNCTION.fullmatch, _symbols(program, "--undefined-only"))
    missing = sorted(set(wanted) - set(_symbols(str(runtime), "--defined-only")))
    if not missing:
        return [str(runtime)]
    listed = "".join(f"REFUSE({name})" for name in missing)
    return [str(runtime), str(build_native("cpu-refusals", [_RUNTIME / "refusals.cpp"], flags=[f"-DMISSING={listed}"]))]


def real_runtime(toolkit: Toolkit) -> str:
    name = f"libcudart.so.{toolkit.version[0]}"
    return next((str(folder / name) for folder in toolkit.library_dirs if (folder / name).exists()), name)


def _symbols(library: str, which: str) -> list[str]:
    key = cache.make_key("dynamic symbols", which, hashlib.sha256(Path(library).read_bytes()).hexdigest())
    if (names := cache.load(key, list[str])) is None:
        listing = subprocess.run(["nm", "--dynamic", which, library], capture_output=True, text=True)
        names = [line.split()[-1].partition("@")[0] for line in listing.stdout.splitlines()]
        if not listing.returncode:
            cache.store(key, names)
    return names
