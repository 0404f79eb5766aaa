"""Which of the source's variables the instructions of a -G function read and write."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cudadbg._analysis.dataflow import Code
from cudadbg._ptx import effects
from cudadbg._ptx.model import TYPE_BYTES, Imm, Instruction, Operand, Reg, Special, Sym
from cudadbg._symbols.dwarf import DebugInfo
from cudadbg._symbols.scopes import Function, Memory, Register, Scope, Span, Variable

_LOADS = ("ld", "ldu", "atom")
_STORES = ("st", "atom", "red")
_OTHER_WRITES = ("call", "cp", "mbarrier", "stmatrix", "wmma", "multimem")
_POSITIONS = ("%tid", "%ntid", "%ctaid", "%nctaid", "%laneid", "%cluster", "%ncluster")
_LONGEST_CHAIN = 16


class Use(NamedTuple):
    variable: Variable
    bytes: range | None = None  # of it, if it is in memory and the address is a constant


class Reading(NamedTuple):
    uses: list[Use]
    is_complete: bool  # False if more goes in: memory behind a pointer, a call's result, another lane or a clock


class _Place(NamedTuple):
    symbol: str
    offset: int
    is_exact: bool


class Uses:
    def __init__(self, code: Code, function: Function, info: DebugInfo) -> None:
        self.code, self._info = code, info
        self._in_registers: dict[str, list[tuple[Variable, Scope, Span | None]]] = defaultdict(list)
        self._in_memory: dict[str, list[tuple[Variable, int]]] = defaultdict(list)
        for scope in function.body.walk():
            for variable in scope.variables:
                for storage, span in variable.locations:
                    if isinstance(storage, Register):
                        self._in_registers[storage.name].append((variable, scope, span))
                    elif isinstance(storage, Memory):
                        self._in_memory[storage.symbol].append((variable, storage.offset))
        self._calls = [each for each in function.body.walk() if each.called_from]

    def calls_around(self, instruction: Instruction) -> list[Scope]:
        """The inlined calls that it is in, outermost first."""
        return [each for each in self._calls if each.span and self._covers(each.span, instruction)]

    def read_by(self, branch: Instruction) -> Reading:
        """The variables behind its operands, through the compiler's temporaries and calls that were inlined."""
        uses: dict[Use, None] = {}
        is_complete, pending, seen = True, [branch], {branch}
        while pending:
            each = pending.pop()
            if each.op in _LOADS and not self._is_call_parameter(each):
                found = self._accessed(each)
                uses.update(dict.fromkeys(found))
                is_complete &= bool(found)
            is_complete &= not _has_hidden_input(each)
            for name in self.code.reads[each.index]:
                held = self._held_in(name, each, branch)
                uses.update(dict.fromkeys(map(Use, held)))
                made = [] if held else [it for it in self.code.definitions.get(name, ()) if it not in seen]
                seen.update(made)
                pending += made
        return Reading([each for each in uses if each.variable.name], is_complete)

    def writes_to(self, use: Use, body: Sequence[Instruction]) -> tuple[list[Instruction], bool]:
        """The instructions among these that assign it, and whether others might."""
        own = {each.name for each, _ in use.variable.locations if isinstance(each, Register)}
        made = [each for each in body if own.intersection(self.code.writes[each.index])]
        # The compiler also moves a variable between its own registers, where paths meet.
        writes = [each for each in made if each.op != "mov" or not own.intersection(self.code.reads[each.index])]
        labels, inside = self.code.function.labels, {each.index for each in body}
        starts = (labels.get(span.begin) for _, span in use.variable.locations if span)
        is_unsure = bool(made) or any(each and {each.index_after - 1, each.index_after} <= inside for each in starts)
        if any(isinstance(each, Memory) and each.space != "param" for each, _ in use.variable.locations):
            for each in body:
                if each.op in _STORES and each.space != "param":
                    found = self._accessed(each)
                    writes += [each] * any(_overlap(use, other) for other in found)
                    is_unsure |= not found
                is_unsure |= each.op in _OTHER_WRITES and effects.callee(each) != "vprintf"
        return writes, is_unsure

    def _held_in(self, register: str, user: Instruction, branch: Instruction) -> list[Variable]:
        visible = [each for each in self._in_registers.get(register, ()) if self._covers(each[1].span, branch)]
        current = [each for each in visible if self._covers(each[2], user)]
        return [variable for variable, _, _ in current or visible]

    def _covers(self, span: Span | None, instruction: Instruction) -> bool:
        begin, end = (self.code.function.labels.get(each) for each in span or ("", ""))
        return (not begin or begin.index_after <= instruction.index) and (
            not end or instruction.index < end.index_after
        )

    def _is_call_parameter(self, load: Instruction) -> bool:
        return load.space == "param" and bool(self.code.reads[load.index]) and not self._accessed(load)

    def _accessed(self, access: Instruction) -> list[Use]:
        address = effects.address_of(access)
        if not address or not (place := self._place(address.base, access, _LONGEST_CHAIN)):
            return []
        count = next((int(each[1:]) for each in access.mods if each in ("v2", "v4", "v8")), 1)
        start, size = place.offset + address.offset, count * TYPE_BYTES[(access.types or ["b8"])[-1]]
        return [
            Use(variable, range(start - at, start - at + size) if place.is_exact else None)
            for variable, at in self._variables_in(place.symbol)
            if at <= start < at + (variable.type.size or 2**64)
        ]

    def _variables_in(self, symbol: str) -> list[tuple[Variable, int]]:
        if symbol not in self._in_memory:
            self._in_memory[symbol] = [(found, 0)] if (found := self._info.variable(symbol)) else []
        return self._in_memory[symbol]

    def _place(self, operand: Operand | None, user: Instruction, depth: int) -> _Place | None:
        """The symbol that an address is made from."""
        if isinstance(operand, Sym):
            return _Place(operand.name, operand.offset, True)
        made = self.code.definition(operand, user) if isinstance(operand, Reg) and depth else None
        if made and made.op in ("mov", "cvta", "cvt"):
            return self._place(made.operands[1], made, depth - 1)
        if made and made.op == "add" and (base := self._place(made.operands[1], made, depth - 1)):
            step = made.operands[2]
            return (
                base._replace(offset=base.offset + step.value)
                if isinstance(step, Imm)
                else base._replace(is_exact=False)
            )
        return None


def _overlap(one: Use, other: Use) -> bool:
    if one.variable is not other.variable:
        return False
    return (
        not one.bytes or not other.bytes or (one.bytes.start < other.bytes.stop and other.bytes.start < one.bytes.stop)
    )


def _has_hidden_input(instruction: Instruction) -> bool:
    if instruction.op in ("call", "vote", "shfl", "match", "redux", "bar", "barrier", "mbarrier", "activemask", "tex"):
        return True
    return any(not each.name.startswith(_POSITIONS) for each in _specials(instruction))


def _specials(instruction: Instruction) -> Iterator[Special]:
    return (each for each in effects.leaves(effects.sources(instruction)) if isinstance(each, Special))
