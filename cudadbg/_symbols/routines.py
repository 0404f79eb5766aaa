"""-G PTX as a debugger sees it: where statements begin, and which calls and variables are in scope at each."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import PurePath
from typing import NamedTuple

from cudadbg._artifacts import SourceFile
from cudadbg._build.source import code_only
from cudadbg._ptx import effects
from cudadbg._ptx.marks import KEPT, STATEMENT
from cudadbg._ptx.model import Function, Imm, Instruction, Module
from cudadbg._ptx.names import function_name, variable_name
from cudadbg._symbols.dropped import assigns, is_outdated
from cudadbg._symbols.dwarf import DebugInfo
from cudadbg._symbols.operands import BOOL
from cudadbg._symbols.scopes import Line, Location, Register, Scope, Span, Variable
from cudadbg._symbols.types import Opaque, Type

_TRUTH_DECLARED = re.compile(r"(?:const\s+)?bool\s+(?:const\s+)?(\w+)\s*=")
_ASSIGNED = re.compile(r"(?:(?:const|unsigned|bool|char|auto)\s+)*(\w+)\s*[|&^]?=(?!=)")


class Activation(NamedTuple):
    """A call that is under way, inlined or not."""

    function: str
    file: str
    line: int
    is_users: bool
    scope: Scope | None
    variables: tuple[Variable, ...]  # those of the innermost block first


class DebugCode:
    def __init__(self, module: Module, sources: Mapping[str, SourceFile]) -> None:
        self.module = module
        self.sources = {number: sources[path] for number, path in module.files.items() if path in sources}
        self.info = DebugInfo(module.text) if ".debug_info" in module.text else None
        self._routines: dict[Function, Routine] = {}
        self._lines: dict[int, list[str]] = {}

    def routine(self, function: Function) -> Routine:
        if function not in self._routines:
            self._routines[function] = Routine(self, function)
        return self._routines[function]

    @cached_property
    def users_routines(self) -> list[Routine]:
        functions = self.module.functions.values()
        return [self.routine(f) for f in functions if any(i.loc and i.loc.file in self.sources for i in f.instructions)]

    @cached_property
    def globals(self) -> dict[str, Variable]:
        """Those that are declared outside all functions, by their full names, and by their own where that is clear."""
        symbols = self.info.variable_symbols() if self.info else []
        found = {
            variable_name(symbol): variable
            for symbol in symbols
            if self.info and "_ZZ" not in symbol and (variable := self.info.variable(symbol))
        }
        own = [name.rpartition("::")[2] for name in found]
        return {name: each for name, each in zip(own, found.values(), strict=True) if own.count(name) == 1} | found

    def file_name(self, number: int) -> str:
        return self.sources[number].name if number in self.sources else PurePath(self.module.files.get(number, "")).name

    def text_at(self, file: int, line: int) -> str:
        """Without comments and strings."""
        if file not in self._lines:
            self._lines[file] = code_only(self.sources[file].text).split("\n") if file in self.sources else []
        return "".join(self._lines[file][line - 1 : line])


class Routine:
    """One PTX function, before or after it is marked."""

    def __init__(self, code: DebugCode, function: Function) -> None:
        self.code, self.function = code, function
        described = code.info.function(function.name) if code.info else None
        self.returns: Type = described.returns if described else Opaque("void")
        self.labels = {name.partition("@")[0]: label for name, label in function.labels.items()}
        self._body = described.body if described else Scope(None, (), ())
        self._activations: dict[int, list[Activation]] = {}

    def indices(self, span: Span | None) -> range:
        if not span:
            return range(len(self.function.instructions))
        begin, end = (self.labels.get(name) for name in span)
        return range(begin.index_after, end.index_after) if begin and end else range(0)

    @cached_property
    def statements(self) -> list[int]:
        """Of marked code."""
        return [each.index for each in self.function.instructions if each.op == STATEMENT]

    def is_own(self, instruction: Instruction) -> bool:
        """Whether it has a line of the source, and is no part of a probe or of the prologue."""
        text = self.code.module.text[instruction.start : instruction.end]
        is_added = KEPT in text or ("cdbg" in text and not re.fullmatch(r"\S*\s*bra\S*\s+\$cdbg_again\d+;", text))
        return bool(instruction.loc and instruction.loc.line and instruction.loc.column) and not is_added

    def nearest_own(self, index: int) -> int:
        code = self.function.instructions
        nearby = (*range(index, len(code)), *range(index - 1, -1, -1))
        return next((at for at in nearby if self.is_own(code[at])), index)

    def scopes_at(self, index: int) -> list[Scope]:
        """Outermost first."""
        found = [self._body]
        while inner := next(
            (each for each in found[-1].scopes if each.span and index in self.indices(each.span)), None
        ):
            found.append(inner)
        return found

    def activations(self, index: int) -> list[Activation]:
        """Innermost first."""
        if index not in self._activations:
            own = self.nearest_own(index)
            place = self.function.instructions[own].loc
            line, variables = Line(place.file, place.line) if place else Line(0, 0), tuple[Variable, ...]()
            found = self._activations[index] = []
            for scope in reversed(self.scopes_at(own)):
                declared = (*scope.variables, *self._lost_truths.get(scope, ()))
                variables += tuple(sorted(declared, key=lambda each: each.declared or (0, 0)))
                if scope.function or scope is self._body:
                    name = function_name(self.function.name) if scope is self._body else scope.function or ""
                    file, is_users = self.code.file_name(line.file), line.file in self.code.sources
                    found.append(Activation(name, file, line.line, is_users, scope, variables if is_users else ()))
                    line, variables = scope.called_from or Line(0, 0), ()
        return self._activations[index]

    @cached_property
    def kept(self) -> dict[Variable, int]:
        """The user's variables that live in registers, each with the number of the one that keeps its value."""
        variables = (
            each for scope in self._body.walk() for each in (*scope.variables, *self._lost_truths.get(scope, ()))
        )
        wanted = (
            each
            for each in variables
            if (each.declared.file in self.code.sources if each.declared else each.name == "this")
            and any(isinstance(storage, Register) or span for storage, span in each.locations)
        )
        return {each: number for number, each in enumerate(wanted)}

    def is_before_declaration(self, variable: Variable, index: int, line: int) -> bool:
        """For a frame that is on that line."""
        if variable.is_parameter or not variable.declared or line != variable.declared.line:
            return not variable.is_parameter and bool(variable.declared and line < variable.declared.line)
        return index in self.first_statements.values()

    def is_outdated(self, variable: Variable, index: int, line: int) -> bool:
        """For a frame that is on that line."""
        if not variable.declared:
            return False
        file, code = variable.declared.file, self.function.instructions
        loops = [
            (label.index_after, each.index)
            for each in code
            if each.op == "bra" and (label := self.labels.get(getattr(each.operands[0], "name", "").partition("@")[0]))
            if label.index_after <= index <= each.index
        ]
        compiled = {each.loc.line for each in code if each.loc and each.loc.file == file}
        inside = [
            each.loc.line for first, last in loops for each in code[first:last] if each.loc and each.loc.file == file
        ]
        end = max([line, *inside])
        reach = min((each for each in compiled if each > end), default=end) - 1 if loops else line - 1
        return is_outdated(
            variable.name, variable.declared.line, line, reach, compiled, partial(self.code.text_at, file)
        )

    @cached_property
    def first_statements(self) -> dict[tuple[Scope | None, str, int], int]:
        """Of each line, in each call that is inlined here."""
        found: dict[tuple[Scope | None, str, int], int] = {}
        for index in self.statements:
            call = self.activations(index)[0]
            found.setdefault((call.scope, call.file, call.line), index)
        return found

    @cached_property
    def truths(self) -> list[tuple[Instruction, str, bool]]:
        return list(self._find_truths())

    def _find_truths(self) -> Iterator[tuple[Instruction, str, bool]]:
        """Where a statement such as `done = a < b;` gets its value: the name, and whether it declares a `bool`.

        The compiler leaves these out of its DWARF.
        """
        code = self.function.instructions
        for each in code:
            if each.opcode != "selp.u16" or each.operands[1:3] != (Imm(1), Imm(0)) or not self.is_own(each):
                continue
            assert each.loc
            # Statements that share a line share a column too, so only the last can be told.
            text = re.sub(r";[\s}]*$", "", self.code.text_at(*each.loc[:2])).rpartition(";")[2].strip()
            later = (other for other in code[each.index + 1 :] if other.op not in ("mov", "bra", STATEMENT))
            following = next((other.loc for other in later if not effects.is_probe(other)), None)
            is_last = not following or (following.line and following[:2] != each.loc[:2])
            outline = re.sub(r"\([^()]*\)", "", re.sub(r"\([^()]*\)", "", text))
            if (
                is_last
                and (found := _ASSIGNED.match(text))
                and not re.search(r"[,(){}]|[^=!<>]=[^=]", outline[found.end() :])
            ):
                yield each, found[1], bool(_TRUTH_DECLARED.match(text))

    @cached_property
    def _lost_truths(self) -> dict[Scope, list[Variable]]:
        found: dict[Scope, list[Variable]] = {}
        for each, name, is_declared in self.truths:
            scope = self.scopes_at(each.index)[-1]
            if is_declared and each.loc and all(other.name != name for other in scope.variables):
                place = Location(Register(effects.written(each)[0]))
                found.setdefault(scope, []).append(Variable(name, BOOL, Line(*each.loc[:2]), (place,)))
        # One that is also assigned elsewhere may be so in a way that leaves no trace.
        return {
            scope: [each if self._is_assigned_once(each) else replace(each, locations=()) for each in variables]
            for scope, variables in found.items()
        }

    def _is_assigned_once(self, variable: Variable) -> bool:
        assert variable.declared
        lines = {each.loc[:2] for each in self.function.instructions if each.loc}
        traced = {each.loc[:2] for each, name, _ in self.truths if name == variable.name and each.loc}
        return not any(assigns(self.code.text_at(*each), variable.name) for each in lines - traced)
