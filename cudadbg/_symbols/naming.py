"""The variables and types that an expression can name at one place in marked code."""

from __future__ import annotations

from typing import Protocol

from cudadbg._errors import UsageError
from cudadbg._symbols import operands
from cudadbg._symbols.operands import Operand
from cudadbg._symbols.routines import Activation, Routine
from cudadbg._symbols.scopes import Constant, Memory, Variable
from cudadbg._symbols.terms import OPTIMISED_OUT, Op, Term, constant
from cudadbg._symbols.types import Array, Type, bare


class Storage(Protocol):
    """Where a device keeps things."""

    def address(self, symbol: str) -> Term | None: ...

    def kept(self, number: int) -> Term: ...

    @property
    def dynamic_shared(self) -> int: ...


class Anywhere:
    """For checking an expression before there is a thread."""

    dynamic_shared = 0

    def address(self, symbol: str) -> Term:
        return constant(0)

    def kept(self, number: int) -> Term:
        return constant(0)


class ScopeNames:
    def __init__(self, routine: Routine, index: int, call: Activation, storage: Storage) -> None:
        self._routine, self._index, self._call, self._storage = routine, index, call, storage

    def value_named(self, name: str) -> Operand | None:
        alike = [each for each in self._call.variables if each.name == name]
        outer = self._routine.code.globals.get(name.removeprefix("::"))
        # Until its declaration, an inner variable does not hide an outer one.
        declared = (
            each for each in alike if not self._routine.is_before_declaration(each, self._index, self._call.line)
        )
        if variable := next(declared, outer or next(iter(alike), None)):
            return self.operand(variable)
        info = self._routine.code.info
        enum = info.enum_with(own := name.rpartition("::")[2]) if info else None
        return operands.from_bits(enum, constant(enum.values[own])) if enum else None

    def type_named(self, name: str) -> Type | None:
        return info.type_named(name) if (info := self._routine.code.info) else None

    def operand(self, variable: Variable) -> Operand:
        routine, type_ = self._routine, variable.type
        storage = variable.locations[0].storage if variable.locations else None
        is_own = variable in routine.kept or (isinstance(storage, Memory) and storage.space == "local")
        unset = Operand(type_, Term(Op.UNKNOWN, name=variable.name))
        if is_own and routine.is_before_declaration(variable, self._index, self._call.line):
            return unset
        if routine.is_outdated(variable, self._index, self._call.line):
            return Operand(type_, Term(Op.UNKNOWN, name=variable.name, why=OPTIMISED_OUT))
        if routine.statements and self._index < routine.statements[0] and is_own:
            # The prologue has yet to run. Only a kernel's arguments are anywhere by then.
            arguments, given = [each for each in self._call.variables if each.is_parameter], routine.function.params
            if not routine.function.is_kernel or variable not in arguments or len(arguments) != len(given):
                return unset
            storage = Memory(given[arguments.index(variable)].name, 0, "param")
        elif variable in routine.kept:
            bits = self._storage.kept(routine.kept[variable])._replace(name=variable.name)
            # A byte may have been set in a way that the compiler left no record of.
            return operands.from_bits(type_, bits._replace(why=OPTIMISED_OUT) if type_.size == 1 else bits)
        if isinstance(storage, Constant):
            return operands.from_bits(type_, constant(storage.value))
        if not isinstance(storage, Memory) or not (address := self._storage.address(storage.symbol)):
            return Operand(type_, Term(Op.UNKNOWN, name=variable.name, why=OPTIMISED_OUT))
        if storage.space == "shared" and isinstance(array := bare(type_), Array) and array.count is None:
            type_ = Array(array.element, self._storage.dynamic_shared // (array.element.size or 1) or None)
        return operands.through_reference(Operand(type_, address._replace(value=address.value + storage.offset)))


def no_count(_: Term) -> int:
    """In place of evaluating, for a condition."""
    raise UsageError("A condition cannot use '@'.")
