"""Types and variables as plain data, and expressions over them once the program is gone."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from cudadbg._card import Dim3
from cudadbg._errors import UsageError
from cudadbg._report import ranges
from cudadbg._report.values import CallValues, Role, SavedMember, SavedType, Stretch, ThreadValues, Value, Values
from cudadbg._symbols import layout, operands, printing, types
from cudadbg._symbols.operands import Operand
from cudadbg._symbols.terms import Op, Reader, Term, constant, evaluate
from cudadbg._symbols.types import Type

_MOST_TYPES = 2000
_MOST_POINTERS = 16  # of one variable


class TypeTable:
    def __init__(self) -> None:
        self.entries: list[SavedType] = []
        self._numbers: dict[Type, int] = {}

    def add(self, type_: Type) -> int:
        if type_ not in self._numbers:
            number = self._numbers[type_] = len(self.entries)
            self.entries.append(SavedType("opaque", str(type_)))
            if number < _MOST_TYPES:
                self.entries[number] = self._saved(type_)
        return self._numbers[type_]

    def _saved(self, type_: Type) -> SavedType:
        match type_:
            case types.Base():
                return SavedType(type_.encoding, type_.name, type_.size)
            case types.Enum():
                return SavedType("enum", type_.name, type_.size, values=dict(type_.values))
            case types.Pointer():
                return SavedType("pointer", "&" * type_.is_reference, target=self.add(type_.target))
            case types.Array():
                return SavedType("array", size=type_.count, target=self.add(type_.element))
            case types.Typedef() | types.Qualified():
                return SavedType("alias", str(type_), target=self.add(type_.target))
            case types.Struct():
                members = [
                    SavedMember(
                        m.name, self.add(m.type), m.offset, (m.bits.start, m.bits.stop) if m.bits else None, m.is_base
                    )
                    for m in type_.members
                ]
                return SavedType("struct", type_.name, type_.size, members=members)
        return SavedType("opaque", type_.name)


def saved_type(type_: Type) -> list[SavedType]:
    table = TypeTable()
    table.add(type_)
    return table.entries


def restored(entries: Sequence[SavedType], number: int = 0) -> Type:
    entry, other = entries[number], partial(restored, entries)
    match entry.kind:
        case "bool" | "int" | "uint" | "float":
            return types.Base(entry.name, entry.size or 1, entry.kind)
        case "enum":
            return types.Enum(entry.name, entry.size or 4, entry.values)
        case "pointer":
            return types.Pointer(other(entry.target), bool(entry.name))
        case "array":
            return types.Array(other(entry.target), entry.size)
        case "alias":
            return types.Typedef(entry.name, other(entry.target))
        case "struct":
            return types.Struct(entry.name, entry.size or 1, False, partial(_members, entry, other))
    return types.Opaque(entry.name)


def _members(entry: SavedType, other: Callable[[int], Type]) -> tuple[types.Member, ...]:
    return tuple(
        types.Member(each.name, other(each.type), each.offset, range(*each.bits) if each.bits else None, each.is_base)
        for each in entry.members
    )


def saved_value(name: str, role: Role, operand: Operand, reader: Reader, table: TypeTable) -> Value:
    text = printing.show_or_why(operand, reader)
    value = Value(name, role, printing.type_name(operand.type), text, table.add(operand.type))
    if not text.startswith("<") and operand.address:
        value.address = evaluate(operand.address, reader)
    elif not text.startswith("<") and operand.number:
        value.number = evaluate(operand.number, reader)
    return value


def pointers_in(operand: Operand, reader: Reader) -> Iterator[int]:
    """Where it, or a member of it, points. It must be readable."""
    parts = [each for each in layout.parts(operand.type) if isinstance(types.bare(each.type), types.Pointer)]
    for part in parts[:_MOST_POINTERS]:
        inner = operand.address and Operand(part.type, constant(evaluate(operand.address, reader) + part.offset))
        yield evaluate(operands.number_of(inner or operand), reader)


class SavedMemory:
    def __init__(self, stretches: Sequence[Stretch], specials: Sequence[int] = ()) -> None:
        self._stretches, self._specials = stretches, specials

    def read(self, address: int, size: int) -> bytes:
        for each in self._stretches:
            if 0 <= address - each.address <= len(each.data) - size:
                return each.data[address - each.address :][:size]
        raise UsageError(f"Cannot access memory at address {address:#x}: the report does not hold it.")

    def leaf(self, term: Term) -> int | None:
        return self._specials[term.value]


def show_bytes(entries: Sequence[SavedType], data: bytes) -> str:
    return printing.show_or_why(Operand(restored(entries), constant(0)), SavedMemory([Stretch(0, data)]))


class SavedCall(SavedMemory):
    """The names and the memory of one frame of a report. `more` is the buffers that the report has besides."""

    def __init__(
        self, values: Values, thread: ThreadValues, call: CallValues, shape: tuple[Dim3, Dim3], more: Sequence[Stretch]
    ) -> None:
        grid, block = shape
        own = [
            each
            for each in values.memory
            if each.block in (None, thread.block) and each.thread in (None, thread.thread)
        ]
        place = (*ranges.coordinates(thread.thread, block), *ranges.coordinates(thread.block, grid))
        super().__init__([*own, *more], (*place, *block, *grid))
        self._values, self._call = values, call

    def value_named(self, name: str) -> Operand | None:
        variables = (*self._call.variables, *self._values.globals)
        if found := next((each for each in variables if each.name == name.removeprefix("::")), None):
            type_ = restored(self._values.types, found.type)
            if found.number is not None:
                return Operand(type_, number=constant(found.number))
            unknown = Term(Op.UNKNOWN, name=name, why=found.text.strip("<>"))
            return Operand(type_, unknown if found.address is None else constant(found.address))
        for number, entry in enumerate(self._values.types):
            if name in entry.values:
                return operands.from_bits(restored(self._values.types, number), constant(entry.values[name]))
        return None

    def type_named(self, name: str) -> Type | None:
        entries = self._values.types
        found = (
            at for at, each in enumerate(entries) if each.name == name and each.kind in ("struct", "enum", "alias")
        )
        return next((restored(entries, at) for at in found), None)
