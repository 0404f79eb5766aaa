"""Loops as they were written, which a -G build keeps, and the variables that they test."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cudadbg._analysis.dataflow import Code
from cudadbg._ptx.flow import Loop
from cudadbg._ptx.model import Instruction, Module
from cudadbg._symbols import layout
from cudadbg._symbols.dwarf import DebugInfo
from cudadbg._symbols.scopes import Line, Memory, Scope
from cudadbg._symbols.types import Type
from cudadbg._symbols.uses import Use, Uses


@dataclass(frozen=True)
class Tested:
    name: str  # with its member, as in "state.turn", if the address is a constant
    type: Type
    is_assigned: bool | None  # by the loop; None if it may be, as through a pointer or in a call
    assigned_on: tuple[int, ...]  # lines of the loop; an inlined call counts as its own line
    is_private: bool  # False in global, constant or shared memory, where others can change it


@dataclass(frozen=True)
class SourceLoop:
    header: int  # the line of its `for`, `while` or `do`
    lines: range  # from its first line with code to its last
    tested: tuple[Tested, ...]  # by the branches that decide whether it ends; empty if it has no exit
    is_complete: bool  # whether they depend on nothing else: no memory behind a pointer, no call and no clock
    has_condition: bool  # on its first line, unlike `do` or `while (true)`


class _Copy(NamedTuple):
    """A loop in one instance of a template, or in one inlined call."""

    uses: Uses
    loop: Loop
    calls: list[Scope]  # the inlined calls that the whole loop is in
    here: list[Instruction]  # on the line that was asked for


class SourceLoops:
    def __init__(self, module: Module, info: DebugInfo, files: Mapping[int, str]) -> None:
        self._module, self._info, self._files = module, info, files
        self._uses: dict[str, Uses] = {}

    def variables_tested(self, file: str, line: int) -> list[Tested]:
        copies = self._copies(file, line)
        return _merged(it for each in copies for it in _tested(each, [one for one in each.here if _is_test(one)]))

    def loop_at(self, file: str, line: int) -> SourceLoop | None:
        """None also if the line holds several, of which one is not inside the other."""
        copies = self._copies(file, line)
        if len(headers := {_header(each) for each in copies}) != 1 or not (header := headers.pop()):
            return None
        lines = [header, *(it for each in copies for it in _lines(each, each.uses.code.body(each.loop)))]
        tests = [(each, _deciding(each)) for each in copies]
        tested = _merged(it for each, branches in tests for it in _tested(each, branches))
        is_complete = all(each.uses.read_by(it).is_complete for each, branches in tests for it in branches)
        has_condition = any(it.loc and it.loc.line == header for _, branches in tests for it in branches)
        return SourceLoop(header, range(min(lines), max(lines) + 1), tuple(tested), is_complete, has_condition)

    def _copies(self, file: str, line: int) -> list[_Copy]:
        wanted = {(number, line) for number, name in self._files.items() if name == file}
        found: list[_Copy] = []
        for symbol, function in self._module.functions.items():
            there = [each for each in function.instructions if each.loc and each.loc[:2] in wanted]
            if not there or not (described := self._info.function(symbol)):
                continue
            if symbol not in self._uses:
                self._uses[symbol] = Uses(Code(function), described, self._info)
            found += _innermost(self._uses[symbol], there)
        return found


def _innermost(uses: Uses, there: Sequence[Instruction]) -> Iterator[_Copy]:
    """The loops that hold these instructions, in the function that the line is written in."""
    copies = {}
    for loop in uses.code.graph.loops:
        here = [each for each in there if uses.code.block(each) in loop.blocks]
        if not here:
            continue
        arounds = [uses.calls_around(each) for each in uses.code.body(loop) if each.loc and each.loc.line]
        calls = [call for call in arounds[0] if all(call in each for each in arounds)]
        if here := [each for each in here if uses.calls_around(each) == calls]:
            copies[loop] = _Copy(uses, loop, calls, here)
    return (each for loop, each in copies.items() if not any(other.blocks < loop.blocks for other in copies))


def _is_test(instruction: Instruction) -> bool:
    return instruction.op == "brx" or (instruction.op == "bra" and instruction.guard is not None)


def _deciding(copy: _Copy) -> list[Instruction]:
    """The branches that leave the loop, and those that decide whether a pass gets to one, or what it tests."""
    code, blocks = copy.uses.code, copy.loop.blocks
    exits = [code.graph.last(block) for block in code.exiting_blocks(copy.loop)]
    places = {each.loc for each in exits}  # `a && b` is several branches
    sometimes = [block for block in code.exiting_blocks(copy.loop) if not code.on_every_pass(block, copy.loop)]
    leading: set[int] = set()
    pending = list(sometimes)
    while pending:
        for block in set(code.graph.predecessors(pending.pop())) & blocks - leading:
            leading.add(block)
            pending += [] if code.on_every_pass(block, copy.loop) else [block]
    return [
        each for each in code.body(copy.loop) if _is_test(each) and (each.loc in places or code.block(each) in leading)
    ]


def _header(copy: _Copy) -> int | None:
    """The compiler gives the jump into a loop the line of its keyword."""
    code, loop = copy.uses.code, copy.loop
    entries = [each for header in loop.headers for each in code.graph.predecessors(header) if each not in loop.blocks]
    return min(_lines(copy, map(code.graph.last, entries)) or _lines(copy, code.body(loop)), default=None)


def _lines(copy: _Copy, instructions: Iterable[Instruction]) -> list[int]:
    lines = set()
    for each in instructions:
        deeper = copy.uses.calls_around(each)[len(copy.calls) :]
        place = deeper[0].called_from if deeper else each.loc and Line(each.loc.file, each.loc.line)
        if place and place.line and copy.here[0].loc and place.file == copy.here[0].loc.file:
            lines.add(place.line)
    return sorted(lines)


def _tested(copy: _Copy, branches: Sequence[Instruction]) -> Iterator[Tested]:
    body = copy.uses.code.body(copy.loop)
    for use in dict.fromkeys(it for each in branches for it in copy.uses.read_by(each).uses):
        writes, is_unsure = copy.uses.writes_to(use, body)
        is_assigned = True if writes else None if is_unsure else False
        spaces = {each.space for each, _ in use.variable.locations if isinstance(each, Memory)}
        yield Tested(*_part(use), is_assigned, tuple(_lines(copy, writes)), spaces <= {"local", "param"})


def _part(use: Use) -> tuple[str, Type]:
    name, type_ = use.variable.name, use.variable.type
    if use.bytes and (path := layout.path_at(type_, use.bytes.start, len(use.bytes))):
        return name + path, next(layout.parts_at(type_, use.bytes.start)).type
    return name, type_


def _merged(tested: Iterable[Tested]) -> list[Tested]:
    """One for each name. Where copies of the loop differ, it is not known whether the variable is assigned."""
    found: dict[str, Tested] = {}
    for each in tested:
        old = found.setdefault(each.name, each)
        is_assigned = old.is_assigned if old.is_assigned == each.is_assigned else None
        lines = tuple(sorted({*old.assigned_on, *each.assigned_on}))
        found[each.name] = Tested(each.name, old.type, is_assigned, lines, old.is_private and each.is_private)
    return list(found.values())
