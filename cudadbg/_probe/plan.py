"""Decides where a module's probes go. The same PTX always gives the same plan, so the watchdog can redo it."""

from __future__ import annotations

import re
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from cudadbg._analysis.calls import Program, is_assert
from cudadbg._analysis.dataflow import Code
from cudadbg._analysis.loops import derives_from_memory
from cudadbg._analysis.memory import Access, written_by
from cudadbg._analysis.syncs import Sync
from cudadbg._probe import table
from cudadbg._probe.blocking import blocking_syncs
from cudadbg._probe.pacing import Pace, Pacing
from cudadbg._ptx import effects
from cudadbg._ptx.model import Instruction, PtxError, Sym, Variable
from cudadbg._ptx.parse import parse

# "past" is just after a sync or call. "call" and "lock" are never a thread's place: they go in other records.
SiteKind = Literal["loop", "sync", "library", "recursion", "past", "call", "lock"]


@dataclass(frozen=True, eq=False)
class Site:
    number: int
    kind: SiteKind
    code: Code
    instruction: Instruction
    pace: Pace | None = None
    sync: Sync | None = None
    last: Instruction | None = None  # of a run of warp syncs that share one probe


@dataclass
class FunctionPlan:
    code: Code
    sites: list[Site] = field(default_factory=list)


class Plan:
    def __init__(self, ptx: str, first_site: int, thorough: bool) -> None:
        self.module = parse(ptx, landings=True)
        self.program = Program(self.module)
        self.pacing = Pacing(self.program)
        self.sites: dict[int, Site] = {}
        self.functions: dict[str, FunctionPlan] = {}  # only those with probes
        self._first = table.FIRST_SITE + first_site
        self._thorough = thorough
        for name in reversed(self.program.callers_first):
            self._plan(self.program.codes[name])

    def _plan(self, code: Code) -> None:
        program, plan = self.program, FunctionPlan(code)

        def add(
            kind: SiteKind,
            at: Instruction,
            pace: Pace | None = None,
            sync: Sync | None = None,
            last: Instruction | None = None,
        ) -> None:
            number = self._first + len(self.sites)
            if number > table.MAX_SITE:
                raise PtxError(f"it needs more than {table.MAX_SITE:,} probes")
            self.sites[number] = Site(number, kind, code, at, pace, sync, last)
            plan.sites.append(self.sites[number])

        calls = [call for call in program.calls[code.name] if self._enters_probes(call)]
        library = [call for call in program.calls[code.name] if call not in calls and _is_library(program, call)]
        syncs = blocking_syncs(self.pacing, code, set(calls), self._thorough)
        if code.name in program.recursive:
            add("recursion", code.instructions[0])
        for loop in code.graph.loops:
            if pace := self.pacing.paces.get(loop):
                add("loop", code.graph.instructions(loop.headers[0])[0], pace)
        for first, last in _runs(code, syncs):
            add("sync", first, sync=syncs[first], last=last)
            add("past", last)
        for call in calls:
            add("call", call)
            add("past", call)
        locks = [each for each in code.live if self._waits_anywhere and takes_lock(code, each)]
        for each in locks:
            add("lock", each)
        ends_thread = not code.function.is_kernel and any(each.op == "exit" for each in code.live)
        # Alone, these calls are no reason to probe a kernel: they end by themselves.
        if plan.sites or ends_thread or (library and not code.function.is_kernel):
            for call in library:
                add("library", call)
                add("past", call)
            self.functions[code.name] = plan

    def _enters_probes(self, call: Instruction) -> bool:
        callee = self.program.callee(call)
        if not callee:
            return self.program.is_opaque(call)
        return callee.name in self.functions or callee.name in self.program.recursive

    @cached_property
    def _waits_anywhere(self) -> bool:
        return any(pace.facts.waits for pace in self.pacing.paces.values())

    @cached_property
    def _checksum(self) -> int:
        return zlib.crc32(self.module.text.encode(errors="replace"))

    @cached_property
    def architecture(self) -> int:
        return int(re.sub(r"\D", "", self.module.target) or 0)

    def polling_files(self, kernel: str) -> set[str]:
        return {
            self.module.files.get(latch.loc.file, "")
            for code in self.program.reached_from(kernel)
            for loop in code.graph.loops
            if (pace := self.pacing.paces.get(loop)) and pace.facts.waits and pace.facts.provable
            for latch in map(code.graph.last, code.latches(loop))
            if latch.loc
        }

    def kernel_key(self, symbol: str) -> int:
        return zlib.crc32(symbol.encode(), self._checksum) or 1

    def shared_variables(self, kernel: str) -> list[Variable]:
        """Those whose offsets the kernel publishes."""
        code = self.program.codes[kernel]
        named = {
            leaf.name
            for each in self.program.reached_from(kernel)
            for instruction in each.live
            for leaf in effects.leaves(instruction.operands)
            if isinstance(leaf, Sym)
        }
        known = self.module.variables | code.function.variables
        shared = [each for name, each in known.items() if each.space == "shared" and name in named and "@" not in name]
        return sorted(shared, key=lambda each: each.size)[: table.SHARED_VARIABLES]


def _is_library(program: Program, call: Instruction) -> bool:
    return not program.callee(call) and not is_assert(call)


def takes_lock(code: Code, instruction: Instruction) -> Access | None:
    """The access, if it is an atomic that tests a word and sets it to a value of the thread's own."""
    if instruction.op != "atom" or {"cas", "exch"}.isdisjoint(instruction.mods):
        return None
    access = next(iter(written_by(code, instruction)), None)
    if (
        not code.is_used(instruction)
        or not access
        or access.size not in (4, 8)
        or derives_from_memory(code, access.value)
    ):
        return None
    return access


def _runs(code: Code, syncs: dict[Instruction, Sync]) -> list[tuple[Instruction, Instruction]]:
    """The first and last of each straight run of warp syncs with one mask. Lanes that pass one pass them all."""
    runs: list[tuple[Instruction, Instruction]] = []
    for each, sync in syncs.items():
        if runs and sync.kind == "warp-sync" and _continues(code, runs[-1][0], syncs[runs[-1][0]], each, sync):
            runs[-1] = (runs[-1][0], each)
        else:
            runs.append((each, each))
    return runs


def _continues(code: Code, first: Instruction, first_sync: Sync, later: Instruction, sync: Sync) -> bool:
    if first_sync.kind != "warp-sync" or first.guard or later.guard or code.block(first) != code.block(later):
        return False
    if any(each.op in ("call", "bar", "barrier") for each in code.instructions[first.index + 1 : later.index]):
        return False
    (mask, made), (other, other_made) = code.origin(first_sync.operand, first), code.origin(sync.operand, later)
    return mask == other and made is other_made and (made is not None or code.constant(mask, first) is not None)
