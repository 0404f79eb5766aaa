"""Compiles cudadbg's own C++ helpers on first use."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from cudadbg._build import cache
from cudadbg._build.runner import Runner, ToolError, read_dependencies
from cudadbg._build.toolkit import find_toolkit, require_host_compiler, require_supported_system
from cudadbg._errors import SetupError


def build_native(
    name: str,
    sources: Sequence[Path],
    *,
    flags: Sequence[str] = (),
    libraries: Sequence[str] = (),
    cuda_headers: bool = False,
) -> Path:
    """A cached shared library. `flags` go before the sources and `libraries` after them."""
    require_supported_system()
    compiler = require_host_compiler()
    command = [str(compiler), "-std=c++17", "-O2", "-fPIC", "-pthread", *flags]
    if cuda_headers:  # not -isystem, which breaks the C++ library where they are in /usr/include
        command += [f"-I{folder}" for folder in find_toolkit().include_dirs]
    key = cache.make_key("native", name, sources, command, libraries, cache.stamp(compiler))
    if found := cache.load(key, str):
        return Path(found)
    started = time.time_ns()
    with Runner() as runner:
        output = runner.folder / f"{name}.so"
        objects = [runner.folder / f"{index}.o" for index in range(len(sources))]
        steps = [
            [*command, "-MD", "-c", str(source), "-o", str(to)] for source, to in zip(sources, objects, strict=True)
        ]
        try:
            runner.together([partial(runner.run, step) for step in steps])
            runner.run([*command, "-shared", *objects, *libraries, "-o", output])
        except ToolError as error:
            raise SetupError(f"g++ cannot compile cudadbg's {name} library:\n{error}") from None
        read = [file for each in objects for file in read_dependencies(each.with_suffix(".d"))]
        kept = cache.keep(output)
    cache.store(key, str(kept), cache.Inputs.of(read, since_ns=started), [kept])
    return kept
