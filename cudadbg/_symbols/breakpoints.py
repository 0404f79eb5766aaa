"""Where in marked code a breakpoint is."""

from __future__ import annotations

from collections.abc import Iterator

from cudadbg._ptx.names import base_name
from cudadbg._symbols.routines import Routine
from cudadbg._target.debugging import Breakpoint


def statements_of(routine: Routine, breakpoint: Breakpoint) -> Iterator[int]:
    """One in each call that is inlined here. As in gdb, that of a loop's line is reached only once."""
    seen = set()
    for (scope, file, line), index in routine.first_statements.items():
        calls = routine.activations(index)
        if breakpoint.line is not None:
            if line == breakpoint.line and is_file(file, breakpoint.file):
                yield index
        elif breakpoint.function is None:
            if routine.function.is_kernel and index == routine.statements[0]:
                yield index
        elif (
            scope not in seen and is_function(calls[0].function, breakpoint.function) and is_file(file, breakpoint.file)
        ):
            seen.add(scope)
            yield index


def is_file(name: str, wanted: str | None) -> bool:
    return wanted is None or f"/{name}".endswith(f"/{wanted}") or wanted.endswith(f"/{name}")


def is_function(name: str, wanted: str) -> bool:
    name, wanted = name.replace(" ", ""), wanted.replace(" ", "")
    plain = name[: name.rfind(base_name(name))] + base_name(name)
    return any(f"::{each}".endswith(f"::{wanted}") for each in (name, plain))
