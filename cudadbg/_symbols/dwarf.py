"""Reads types, functions and variables from the DWARF in -G PTX, each when it is first asked for."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from elftools.dwarf.die import DIE
from elftools.dwarf.dwarf_expr import DWARFExprParser

from cudadbg._ptx.names import base_name, demangle, function_name, variable_name
from cudadbg._symbols import types
from cudadbg._symbols.scopes import Constant, Function, Line, Location, Memory, Register, Scope, Span, Storage, Variable
from cudadbg._symbols.sections import Sections
from cudadbg._symbols.types import Type

_VOID = types.Opaque("void")
_ENCODINGS: dict[int, types.Encoding] = {2: "bool", 4: "float", 5: "int", 6: "int", 7: "uint", 8: "uint", 16: "uint"}
_SPACES = {4: "const", 5: "global", 6: "local", 7: "param", 8: "shared"}  # by DW_AT_address_class
_NAMED_TYPES = {"DW_TAG_typedef", *(f"DW_TAG_{each}_type" for each in ("structure", "class", "union", "enumeration"))}
# The front end lowers C++ to C, in which a base class is a member with a made-up name.
_BASE_CLASS = re.compile(r"__[bv]_(?:\d|N\d|S[a-z])")


class DebugInfo:
    def __init__(self, ptx: str) -> None:
        self._sections = Sections(ptx)
        dwarf = self._sections.dwarf
        self._expressions = DWARFExprParser(dwarf.structs)
        self._lists: Any = dwarf.location_lists()
        self._types: dict[int, Type] = {}
        self._functions: dict[str, Function] = {}
        self._function_entries: dict[str, DIE] = {}
        self._variable_entries: dict[str, DIE] = {}
        self._type_entries: dict[str, DIE] = {}
        self._enum_entries: list[DIE] = []
        for entry in (each for unit in dwarf.iter_CUs() for each in unit.iter_DIEs()):
            if entry.tag == "DW_TAG_subprogram" and _value(entry, "low_pc") is not None:
                self._function_entries[_text(entry, "MIPS_linkage_name") or _text(entry, "name")] = entry
            elif entry.tag == "DW_TAG_variable" and _value(entry, "address_class") in (4, 5, 8):
                for storage, _ in self._locations(entry):
                    if isinstance(storage, Memory):
                        self._variable_entries[storage.symbol] = entry
            elif entry.tag in _NAMED_TYPES and not _value(entry, "declaration"):
                self._type_entries.setdefault(_text(entry, "name"), entry)
                self._enum_entries += [entry] * (entry.tag == "DW_TAG_enumeration_type")

    def function(self, symbol: str) -> Function | None:
        if symbol not in self._functions and (entry := self._function_entries.get(symbol)):
            self._functions[symbol] = Function(symbol, _line(entry, "decl"), self._type_of(entry), self._scope(entry))
        return self._functions.get(symbol)

    def variable(self, symbol: str) -> Variable | None:
        """One in global, constant or shared memory, wherever it is declared."""
        entry = self._variable_entries.get(symbol)
        return self._variable(entry) if entry else None

    def type_named(self, name: str) -> Type | None:
        entry = next((entry for own, entry in self._type_entries.items() if own and _type_name(own) == name), None)
        return self._read_type(entry) if entry else None

    def enum_with(self, enumerator: str) -> types.Enum | None:
        """None if several have it."""
        enums = (self._read_type(each) for each in self._enum_entries)
        found = [each for each in enums if isinstance(each, types.Enum) and enumerator in each.values]
        return found[0] if len(found) == 1 else None

    def function_symbols(self) -> list[str]:
        return list(self._function_entries)

    def variable_symbols(self) -> list[str]:
        return list(self._variable_entries)

    def _scope(self, entry: DIE) -> Scope:
        children = list(entry.iter_children())
        variables = (each for each in children if each.tag in ("DW_TAG_variable", "DW_TAG_formal_parameter"))
        scopes = (each for each in children if each.tag in ("DW_TAG_lexical_block", "DW_TAG_inlined_subroutine"))
        return Scope(
            self._span(_value(entry, "low_pc"), _value(entry, "high_pc")),
            tuple(map(self._variable, variables)),
            tuple(map(self._scope, scopes)),
            function_name(_text(entry, "MIPS_linkage_name") or _text(entry, "name")) or None,
            _line(entry, "call"),
        )

    def _variable(self, entry: DIE) -> Variable:
        name, is_parameter = variable_name(_text(entry, "name")), entry.tag == "DW_TAG_formal_parameter"
        return Variable(name, self._type_of(entry), _line(entry, "decl"), tuple(self._locations(entry)), is_parameter)

    def _locations(self, entry: DIE) -> Iterator[Location]:
        where, space = _value(entry, "location"), _SPACES.get(_value(entry, "address_class"))
        if isinstance(where, int):
            for each in self._lists.get_location_list_at_offset(where):
                if span := self._span(each.begin_offset, each.end_offset):
                    yield Location(self._storage(each.loc_expr, space), span)
        elif where:
            yield Location(self._storage(where, space))
        elif isinstance(value := _value(entry, "const_value"), int):
            yield Location(Constant(value))

    def _storage(self, expression: list[int], space: str | None) -> Storage | None:
        steps = self._expressions.parse_expr(expression)
        operations: list[Any] = [(each.op_name.removeprefix("DW_OP_"), *each.args) for each in steps]
        match operations:
            case [("regx", number)]:  # whose bytes spell the register's name
                return Register(number.to_bytes(16, "big").lstrip(b"\0").decode(errors="replace"))
            case [("addr", address), *rest] if all(each[0] == "plus_uconst" for each in rest):
                named = self._sections.name_at(address)
                return Memory(named[0], named[1] + sum(each[1] for each in rest), space) if named else None
            case [("constu" | "consts", value)] | [("constu" | "consts", value), ("stack_value",)]:
                return Constant(value)
        return None

    def _span(self, begin: int | None, end: int | None) -> Span | None:
        first, last = self._sections.name_at(begin or 0), self._sections.name_at(end or 0)
        return Span(first[0], last[0]) if first and last else None

    def _type_of(self, entry: DIE) -> Type:
        if not (holder := _holder(entry, "type")):
            return _VOID
        target = holder.get_DIE_from_attribute("DW_AT_type")
        if target.offset not in self._types:
            self._types[target.offset] = self._read_type(target)
        return self._types[target.offset]

    def _read_type(self, entry: DIE) -> Type:
        name, size = _type_name(_text(entry, "name")), _value(entry, "byte_size")
        match kind := str(entry.tag).removeprefix("DW_TAG_").removesuffix("_type"):
            case "base" if size and _value(entry, "encoding") in _ENCODINGS:
                return types.Base(name, size, _ENCODINGS[_value(entry, "encoding")])
            case "pointer" | "reference" | "rvalue_reference":
                return types.Pointer(self._type_of(entry), kind != "pointer")
            case "const":
                return types.Qualified("const", self._type_of(entry))
            case "volatile":
                return types.Qualified("volatile", self._type_of(entry))
            case "restrict":
                return self._type_of(entry)
            case "typedef":
                return types.Typedef(name, self._type_of(entry))
            case "enumeration" if size:
                values = {
                    base_name(variable_name(_text(each, "name") or "")): _value(each, "const_value")
                    for each in entry.iter_children()  # the names of an `enum class` are mangled
                }
                return types.Enum(name, size, values)
            case "structure" | "class" | "union" if size:
                return types.Struct(name, size, kind == "union", partial(self._members, entry))
            case "array":
                found = self._type_of(entry)
                for each in reversed(list(entry.iter_children())):
                    last = _value(each, "upper_bound")
                    found = types.Array(found, (_value(each, "count") if last is None else last + 1) or None)
                return found
        return types.Opaque(name or kind)

    def _members(self, struct: DIE) -> tuple[types.Member, ...]:
        members = []
        for entry in struct.iter_children():
            if entry.tag not in ("DW_TAG_member", "DW_TAG_inheritance") or _value(entry, "declaration"):
                continue
            name, type_, offset = _text(entry, "name"), self._type_of(entry), _value(entry, "data_member_location") or 0
            if not isinstance(offset, int):
                offset = self._expressions.parse_expr(offset)[0].args[0]
            bits = None
            if width := _value(entry, "bit_size"):
                # DWARF 2 counts from the top bit of the unit that holds the field.
                end = 8 * (_value(entry, "byte_size") or type_.size or 0) - _signed(_value(entry, "bit_offset") or 0)
                bits = range(end - width, end)
            is_base = entry.tag == "DW_TAG_inheritance" or bool(_BASE_CLASS.match(name))
            members.append(types.Member(None if is_base else name or None, type_, offset, bits, is_base))
        return tuple(members)


def _holder(entry: DIE, attribute: str) -> DIE | None:
    """An inlined call and its variables leave what they share with other calls to the function's own entry."""
    if f"DW_AT_{attribute}" in entry.attributes:
        return entry
    for link in ("DW_AT_abstract_origin", "DW_AT_specification"):
        if link in entry.attributes:
            return _holder(entry.get_DIE_from_attribute(link), attribute)
    return None


def _value(entry: DIE, attribute: str) -> Any:
    holder = _holder(entry, attribute)
    return holder.attributes[f"DW_AT_{attribute}"].value if holder else None


def _text(entry: DIE, attribute: str) -> str:
    return bytes(_value(entry, attribute) or b"").decode(errors="replace")


def _line(entry: DIE, kind: str) -> Line | None:
    file, line = _value(entry, f"{kind}_file"), _value(entry, f"{kind}_line")
    return Line(file, line) if file and line else None


def _signed(number: int) -> int:
    return number - 2**64 if number >> 63 == 1 else number


def _type_name(name: str) -> str:
    """A template's instance or a type in a namespace has its mangled name."""
    return demangle(name).replace(" >", ">")
