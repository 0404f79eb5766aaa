"""The call graph of a module, and what each function can do, its callees included."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from cudadbg._analysis.dataflow import Code, arguments
from cudadbg._analysis.memory import UNKNOWN, Access, Root, local_roots, read_by, written_by
from cudadbg._analysis.syncs import meets_others
from cudadbg._ptx import effects
from cudadbg._ptx.graphs import components, reachable
from cudadbg._ptx.model import Instruction, Module, Operand, Special, Sym

ASSERT = "__assertfail"
# The driver's own functions, which write no memory that a kernel could be polling.
_HARMLESS = frozenset({"vprintf", "malloc", "free", ASSERT})
_CHANGING = ("%clock", "%globaltimer", "%pm", "%smid", "%warpid")


@dataclass
class Summary:
    reads: list[Access] = field(default_factory=list)
    writes: list[Access] = field(default_factory=list)
    unpredictable: bool = False  # reads a clock, or calls code whose result cannot be foreseen
    opaque: bool = False  # calls code that could do anything
    may_end_thread: bool = False
    meets_others: bool = False


class Program:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.codes = {name: Code(each) for name, each in module.functions.items() if each.body_start is not None}
        self.calls = {name: [each for each in code.live if each.op == "call"] for name, code in self.codes.items()}
        self._summaries: dict[str, Summary] = {}

    def callee(self, call: Instruction) -> Code | None:
        name = effects.callee(call) or ""
        return self.codes.get(self.module.aliases.get(name, name))

    def is_opaque(self, call: Instruction) -> bool:
        return not self.callee(call) and effects.callee(call) not in _HARMLESS

    def callees(self, name: str) -> list[str]:
        return [callee.name for call in self.calls[name] if (callee := self.callee(call))]

    def reached_from(self, name: str) -> list[Code]:
        names = reachable([name], self.callees)
        return [code for code in self.codes.values() if code.name in names] if len(names) > 1 else [self.codes[name]]

    @cached_property
    def callers_first(self) -> list[str]:
        return [name for part in components(self.codes.keys(), self.callees) for name in sorted(part)]

    @cached_property
    def recursive(self) -> set[str]:
        parts = components(self.codes.keys(), self.callees)
        return {name for part in parts for name in part if not part.isdisjoint(self.callees(name))}

    @cached_property
    def depth(self) -> dict[str, int]:
        """How many calls deep each function can be, recursion aside."""
        found = {name: int(not code.function.is_kernel) for name, code in self.codes.items()}
        settled = set()
        for name in self.callers_first:
            settled.add(name)
            for callee in set(self.callees(name)) - settled:
                found[callee] = max(found[callee], found[name] + 1)
        return found

    def summary(self, name: str) -> Summary:
        if name not in self._summaries:
            found = self._summaries[name] = Summary()
            for code in self.reached_from(name):
                for each in code.live:
                    found.reads += filter(None, [read_by(code, each)])
                    found.writes += written_by(code, each)
                    found.unpredictable |= self.is_unpredictable(each)
                    found.opaque |= each.op == "call" and self.is_opaque(each)
                    found.may_end_thread |= each.op in ("exit", "trap") or is_assert(each)
                    found.meets_others |= meets_others(each)
        return self._summaries[name]

    def is_unpredictable(self, instruction: Instruction) -> bool:
        if instruction.op == "call":
            return not self.callee(instruction) and not is_assert(instruction)
        specials = (each for each in instruction.operands if isinstance(each, Special))
        return instruction.op in ("wgmma", "tcgen05") or any(each.name.startswith(_CHANGING) for each in specials)

    def roots(self, kernel: str, code: Code, operand: Operand | None, depth: int = 6) -> set[Root]:
        """The variables and kernel parameters that an address can derive from, when that kernel is running."""
        found = local_roots(code, operand)
        if code.function.is_kernel:
            return found
        resolved = {root for root in found if root.offset is None}
        callers = [
            (caller, call)
            for caller in self.reached_from(kernel)
            for call in self.calls[caller.name]
            if self.callee(call) is code
        ]
        for root in found - resolved:
            if not callers or not depth or self.summary(kernel).opaque:  # a call through a pointer may come here too
                resolved.add(UNKNOWN)
                continue
            for caller, call in callers:
                store = passed_by(caller, call, code, root.name, root.offset or 0)
                resolved |= self.roots(kernel, caller, store.operands[1], depth - 1) if store else {UNKNOWN}
        return resolved


def is_assert(instruction: Instruction) -> bool:
    return instruction.op == "call" and effects.callee(instruction) == ASSERT


def passed_by(caller: Code, call: Instruction, callee: Code, parameter: str, offset: int) -> Instruction | None:
    """The `st.param` that gives the callee that part of its parameter."""
    passed = dict(zip((each.name for each in callee.function.params), arguments(call), strict=False)).get(parameter)
    for store in caller.definitions.get(passed.name, ()) if isinstance(passed, Sym) else ():
        address = effects.address_of(store)
        if store.op == "st" and address and address.offset == offset:
            return store
    return None
