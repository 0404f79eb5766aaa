"""Marks -G PTX for the CPU back end: where statements begin, and copies of the variables that live in registers.

DWARF says which register holds a variable over which stretch of the text. That is wrong wherever control jumps into a
stretch, and the register may since have been reused. But each stretch begins where the variable is assigned. So a copy
is made there, as the thread passes, into a register of its own, with a flag that says whether it has been set.
"""

from __future__ import annotations

from collections.abc import Iterator

from cudadbg._artifacts import ProbedModule
from cudadbg._build import cache
from cudadbg._probe.text import Edits
from cudadbg._ptx import effects
from cudadbg._ptx.marks import KEPT, STATEMENT
from cudadbg._ptx.model import Imm, Instruction, PtxError, Sym
from cudadbg._ptx.parse import parse
from cudadbg._symbols.dropped import assigns
from cudadbg._symbols.routines import DebugCode, Routine
from cudadbg._symbols.scopes import Constant, Register, Variable

_AFTER_WRITE, _AT_LABEL, _STATEMENT, _IN_STATEMENT = range(4)  # the order of edits at one place


def value_register(number: int) -> str:
    return f"{KEPT}value{number}"


def flag_register(number: int) -> str:
    return f"{KEPT}set{number}"


def mark(module: ProbedModule) -> None:
    key = cache.make_key("marked", module.ptx, module.sources)
    if (text := cache.load(key, str)) is None:
        edits = Edits(module.ptx)
        try:
            routines = DebugCode(parse(module.ptx), module.sources).users_routines
        except PtxError:
            return  # loading it will say why
        for routine in routines:
            _Marker(routine, edits).mark()
        cache.store(key, text := edits.apply())
    module.ptx = text


class _Marker:
    def __init__(self, routine: Routine, edits: Edits) -> None:
        self._routine, self._edits, self._code = routine, edits, routine.function.instructions
        self._writers: dict[str, list[Instruction]] = {}
        for each in self._code:
            for name in effects.written(each):
                self._writers.setdefault(name, []).append(each)
        self._statements = sorted({*self._line_starts(), *self._loop_starts()})

    def mark(self) -> None:
        routine, kept = self._routine, self._routine.kept
        # The spare flag gives every frame some size, which is how calls are told apart.
        flags = [flag_register(number) for number in range(len(kept) + 1)]
        opening = [f".reg .b{_width(each)} {value_register(number)};" for each, number in kept.items()]
        opening += [f".reg .pred {each}; mov.pred {each}, 0;" for each in flags]
        self._edits.insert((routine.function.body_start or 0) + 1, "\n".join(opening))
        for index in self._statements:
            self._edits.insert(self._code[index].start, f"{STATEMENT};", _STATEMENT)
        for variable in kept:
            self._follow(variable)

    def _line_starts(self) -> Iterator[int]:
        routine, last = self._routine, None
        for each in self._code:
            if each.loc and each.loc.line and each.loc.column and not self._is_borrowed(each):
                call = next((scope for scope in routine.scopes_at(each.index)[::-1] if scope.function), None)
                if (each.loc[:2], call) != last and each.loc.file in routine.code.sources:
                    yield each.index
                last = each.loc[:2], call

    def _is_borrowed(self, each: Instruction) -> bool:
        """A constant that an earlier line uses too is loaded under that line's number."""
        if each.op != "mov" or not isinstance(each.operands[1], Imm) or not 0 < each.index < len(self._code) - 1:
            return False
        before, own, after = (other.loc and other.loc[:2] for other in self._code[each.index - 1 : each.index + 2])
        return bool(before and own and after and own < before and own < after)

    def _loop_starts(self) -> Iterator[int]:
        """The line of a `while` begins before its loop does."""
        routine = self._routine
        for each in self._code:
            name = each.operands[0].name if each.op == "bra" and isinstance(each.operands[0], Sym) else ""
            label = routine.labels.get(name.partition("@")[0].replace("$cdbg_again", "$cdbg_body"))
            if label and label.index_after <= each.index and routine.is_own(each):
                header = self._code[routine.nearest_own(label.index_after)]
                if (
                    header.loc
                    and each.loc
                    and header.loc[:2] != each.loc[:2]
                    and header.loc.file in routine.code.sources
                ):
                    yield header.index

    def _follow(self, variable: Variable) -> None:
        routine, number = self._routine, self._routine.kept[variable]
        homes = {each.storage.name for each in variable.locations if isinstance(each.storage, Register)}
        forget = f"mov.pred {flag_register(number)}, 0;"
        assigned: set[int] = set()  # the instructions after which it is

        def copy(source: str, writers: list[Instruction]) -> str:
            # A move between its own registers, where paths meet, carries on whatever it had, even nothing.
            moved = [effects.read(each) if each.op == "mov" else [] for each in writers]
            is_new = any(not names or (names[0] not in homes and names[0] in self._writers) for names in moved)
            text = f"mov.b{_width(variable)} {value_register(number)}, {source.partition('@')[0]};"
            return text + f" mov.pred {flag_register(number)}, 1;" * (is_new or source not in homes)

        for each, name, _ in self._routine.truths if variable.type.size == 1 else ():
            if name == variable.name and self._visible(name, each.index) is variable:
                self._edits.insert(each.end, copy(effects.written(each)[0], [each]), _AFTER_WRITE)
                assigned.add(each.index)
        for storage, span in variable.locations:
            stretch = routine.indices(span)
            writers = self._writers.get(storage.name, []) if isinstance(storage, Register) else []
            for each in writers:
                if each.index in stretch and isinstance(storage, Register):
                    self._edits.insert(each.end, copy(storage.name, [each]), _AFTER_WRITE)
                    assigned.add(each.index)
            if not span or span.begin not in routine.labels or (stretch.start - 1 in assigned and not writers):
                continue
            if isinstance(storage, Constant):
                text = copy(str(storage.value), [])
            elif isinstance(storage, Register) and any(each.index not in stretch for each in writers):
                text = copy(storage.name, writers)
            elif writers and variable.type.size == 1:  # a wider copy of the same value, which is made where it is used
                continue
            else:  # it is nowhere, or the register is yet to be written
                text = forget
            self._edits.insert(routine.labels[span.begin].end, text, _AT_LABEL)
            assigned.add(stretch.start - 1)
        if variable.type.size == 1:
            self._forget_untraced(variable, assigned, forget)

    def _forget_untraced(self, variable: Variable, assigned: set[int], forget: str) -> None:
        """The compiler drops some assignments to bytes from its DWARF. The old value must not outlive one."""
        lines = {place[:2] for index in assigned if (place := self._code[index].loc)}
        for index in self._statements:
            place = self._code[index].loc
            is_assignment = place and assigns(self._routine.code.text_at(*place[:2]), variable.name)
            if place and is_assignment and place[:2] not in lines and self._visible(variable.name, index) is variable:
                self._edits.insert(self._code[index].start, forget, _IN_STATEMENT)

    def _visible(self, name: str, index: int) -> Variable | None:
        return next((each for each in self._routine.activations(index)[0].variables if each.name == name), None)


def _width(variable: Variable) -> int:
    return 32 if (variable.type.size or 8) <= 4 else 64
