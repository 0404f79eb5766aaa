"""One translation unit of a -G build."""

from __future__ import annotations

from functools import cached_property

from cudadbg._build.debug import DebugPtx
from cudadbg._ptx.files import file_table
from cudadbg._ptx.model import Module
from cudadbg._ptx.names import demangle
from cudadbg._ptx.parse import parse
from cudadbg._symbols.dependence import LineDependence
from cudadbg._symbols.dwarf import DebugInfo
from cudadbg._symbols.loops import SourceLoops
from cudadbg._symbols.scopes import Function, Variable


class Unit:
    """Symbols may be those of the optimised build, which renames private ones and its own copies."""

    def __init__(self, built: DebugPtx) -> None:
        self.ptx = built.text
        self.info = DebugInfo(built.text)
        # The names of the user's own files, by their number.
        self.files = {n: built.sources[path] for n, path in file_table(built.text).items() if path in built.sources}
        self._functions = _by_name(self.info.function_symbols())
        self._variables = _by_name(self.info.variable_symbols())

    @cached_property
    def loops(self) -> SourceLoops:
        return SourceLoops(self._module, self.info, self.files)

    @cached_property
    def dependence(self) -> LineDependence:
        return LineDependence(self._module, self.files)

    @cached_property
    def _module(self) -> Module:
        return parse(self.ptx)

    def function(self, symbol: str) -> Function | None:
        return self.info.function(symbol) or self.info.function(self._functions.get(demangle(symbol), ""))

    def variable(self, symbol: str) -> Variable | None:
        return self.info.variable(symbol) or self.info.variable(self._variables.get(demangle(symbol), ""))

    def declares(self, symbol: str) -> bool:
        """Whether the variable is declared in one of the user's own files."""
        found = self.variable(symbol)
        return bool(found and found.declared and found.declared.file in self.files)


def _by_name(symbols: list[str]) -> dict[str, str]:
    """A name that several have stands for none."""
    found: dict[str, str] = {}
    for symbol in symbols:
        found[demangle(symbol)] = "" if demangle(symbol) in found else symbol
    return found
