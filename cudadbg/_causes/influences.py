"""What from outside a kernel goes into some of its instructions: parts of its parameters, and memory that it reads."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cudadbg._analysis.calls import passed_by
from cudadbg._analysis.memory import Access, read_by
from cudadbg._analysis.points import Point
from cudadbg._ptx import effects
from cudadbg._ptx.model import TYPE_BYTES, Sym
from cudadbg._symbols.dependence import breadth_first


class Passed(NamedTuple):
    position: int
    offset: int
    size: int


class Influences(NamedTuple):
    """Nearest first."""

    parameters: list[Passed]
    reads: list[tuple[Access, Point]]


def influences_on(points: Iterable[Point], *, whether_run: bool = False) -> Influences:
    """On their operands, and with `whether_run` on the branches that lead to them."""

    def before(point: Point) -> Iterator[Point]:
        code, made = point.code, point.instruction
        yield from map(point.at, code.feeding(made))
        if point.caller and (source := _parameter_read(point)):
            store = passed_by(point.caller.code, point.caller.instruction, code, *source)
            yield from [point.caller.at(store)] if store else ()
        if whether_run:
            for each in point.outwards():
                graph = each.code.graph
                yield from (each.at(graph.last(block)) for block in graph.controllers.get(each.block, ()))

    found = Influences([], [])
    for point in breadth_first(points, before):
        made = point.instruction
        if access := read_by(point.code, made):
            found.reads.append((access, point))
        elif point.code.function.is_kernel and (source := _parameter_read(point)):
            position = [each.name for each in point.code.function.params].index(source[0])
            size = TYPE_BYTES[made.types[-1]]
            found.parameters.extend(
                Passed(position, source[1] + at * size, size)
                for at, name in enumerate(point.code.writes[made.index])
                if name in point.code.uses
            )
    return found


def _parameter_read(point: Point) -> tuple[str, int] | None:
    made = point.instruction
    address = effects.address_of(made) if made.op == "ld" and made.space == "param" else None
    if address and isinstance(base := address.base, Sym):
        return next(
            ((each.name, address.offset) for each in point.code.function.params if each.name == base.name), None
        )
    return None
