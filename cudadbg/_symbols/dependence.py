"""Which source lines a line depends on. A -G build still has the loops and conditions that the optimiser folds away."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

from cudadbg._analysis.dataflow import Code
from cudadbg._ptx.model import Instruction, Module, Reg

_MOST_STEPS = 2000
T = TypeVar("T")


class Condition(NamedTuple):
    line: int
    is_loop: bool  # one of its ways leaves a loop that the dependent line is in


class Dependence(NamedTuple):
    """Lines of the same function, nearest first."""

    conditions: list[Condition]  # that decide whether it runs
    inputs: list[int]  # that compute what it uses
    tests_after: list[int]  # with a condition that can run after it


class LineDependence:
    def __init__(self, module: Module, files: Mapping[int, str]) -> None:
        self._module, self._files = module, files
        self._codes: dict[str, Code] = {}

    def of(self, file: str, line: int) -> Dependence | None:
        numbers = {number for number, name in self._files.items() if name == file}

        def lines(instructions: Iterable[Instruction]) -> list[int]:
            found = (each.loc.line for each in instructions if each.loc and each.loc.file in numbers and each.loc.line)
            return [each for each in dict.fromkeys(found) if each != line]

        for symbol, function in self._module.functions.items():
            if here := [
                each
                for each in function.instructions
                if each.loc and each.loc.line == line and each.loc.file in numbers
            ]:
                code = self._codes[symbol] = self._codes.get(symbol) or Code(function)
                graph, blocks = code.graph, list(dict.fromkeys(map(code.block, here)))
                header = function.instructions[0].loc
                conditions = [
                    Condition(number, _leaves_loop(code, block, blocks))
                    for block in breadth_first(blocks, lambda each, graph=graph: graph.controllers.get(each, ()))  # type: ignore[misc]
                    for number in lines([graph.last(block)])
                ]
                inputs = lines(each for each in breadth_first(here, code.feeding) if _computes(each))
                later = (graph.last(each) for each in breadth_first(blocks, graph.successors) if each != graph.exit)
                first = header.line if header else 0
                return Dependence(
                    conditions, [each for each in inputs if each != first], lines(each for each in later if each.guard)
                )
        return None


def _computes(instruction: Instruction) -> bool:
    """A move between registers, as where paths meet, has the line of whatever came before it."""
    return instruction.space != "param" and not (instruction.op == "mov" and isinstance(instruction.operands[1], Reg))


def _leaves_loop(code: Code, branch: int, dependents: list[int]) -> bool:
    loop = code.graph.loop_of.get(branch)
    return bool(
        loop and not loop.blocks.isdisjoint(dependents) and not loop.blocks.issuperset(code.graph.successors(branch))
    )


def breadth_first(starts: Iterable[T], following: Callable[[T], Iterable[T]]) -> Iterator[T]:
    pending, seen = deque(each for start in starts for each in following(start)), set[T]()
    while pending and len(seen) < _MOST_STEPS:
        if (each := pending.popleft()) not in seen:
            seen.add(each)
            pending += following(each)
            yield each
