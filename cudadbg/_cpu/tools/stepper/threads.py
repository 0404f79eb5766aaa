"""The threads of a device that stands still: where each is, its calls, and the memory that it sees."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from math import prod
from typing import NamedTuple

import numpy as np

from cudadbg._analysis.memory import SHARED_OFFSET, SHARED_TAG
from cudadbg._artifacts import SourceFile
from cudadbg._cpu.dsl.language import Longs, Words, lanes
from cudadbg._cpu.executor import Executor, Kernel, LoadedModule, RunningLaunch
from cudadbg._cpu.executor.jit import jit
from cudadbg._cpu.layout.frames import Frame
from cudadbg._cpu.machine.records import (
    BLOCK_SHIFT,
    LOCAL_CELL,
    LOCAL_WINDOW,
    PARAMETER_WINDOW,
    RANK_SHIFT,
    SHARED_WINDOW,
    Ending,
    State,
    Warp,
)
from cudadbg._cpu.tools.stepper.hooks import ROW, list_groups
from cudadbg._errors import UsageError
from cudadbg._report import ranges
from cudadbg._report.model import Ranges
from cudadbg._symbols import expressions
from cudadbg._symbols.marking import flag_register, value_register
from cudadbg._symbols.naming import ScopeNames
from cudadbg._symbols.operands import Operand
from cudadbg._symbols.routines import Activation, DebugCode, Routine
from cudadbg._symbols.terms import OPTIMISED_OUT, Op, Term, constant, evaluate
from cudadbg._target.debugging import Focus


class Row(NamedTuple):
    """Lanes of a warp that are at one place."""

    warp: int
    block: int
    number: int  # of the warp in its block
    mask: int
    pc: int
    frame: int
    state: int


class Call(NamedTuple):
    kernel: Kernel
    routine: Routine
    at: int  # the instruction
    activation: Activation
    frame: int  # as in a group

    def names(self, dynamic_shared: int) -> ScopeNames:
        storage = _Storage(self.kernel, self.kernel.program.frames[self.routine.function], dynamic_shared)
        return ScopeNames(self.routine, self.at, self.activation, storage)


class _Storage(NamedTuple):
    kernel: Kernel
    frame: Frame
    dynamic_shared: int

    def address(self, symbol: str) -> Term | None:
        program = self.kernel.program
        if symbol in self.frame.locals:
            return Term(Op.LOCAL, self.frame.locals[symbol])
        for window, offsets in ((PARAMETER_WINDOW, program.parameters), (SHARED_WINDOW, program.shared)):
            if symbol in offsets:
                return constant(window + offsets[symbol])
        number = program.library.variable_numbers.get(symbol)
        return None if number is None else constant(int(self.kernel.symbols[number][0]))

    def kept(self, number: int) -> Term:
        slots, name = self.frame.slots, value_register(number)
        if name not in slots:
            return Term(Op.UNKNOWN, why=OPTIMISED_OUT)
        return Term(
            Op.LONG if self.frame.bits[name] == 64 else Op.WORD, slots[flag_register(number)] << 32 | slots[name]
        )


class Codes:
    """The debug information of each module."""

    def __init__(self, sources: Mapping[str, SourceFile]) -> None:
        self._sources = sources
        self._known: dict[LoadedModule, DebugCode] = {}

    def of(self, kernel: Kernel) -> DebugCode:
        if kernel.module not in self._known:
            self._known[kernel.module] = DebugCode(kernel.module.library.module, self._sources)
        return self._known[kernel.module]

    def calls_at(self, kernel: Kernel, frame: Frame, index: int, offset: int) -> list[Call]:
        routine = self.of(kernel).routine(frame.function)
        return [Call(kernel, routine, index, each, offset) for each in routine.activations(index)]


class Residents:
    """The live threads of one launch, at one moment."""

    def __init__(self, executor: Executor, codes: Codes, running: RunningLaunch) -> None:
        self.executor, self._codes, self.running = executor, codes, running
        self.kernel, grid = running.kernel, running.grid
        warps = running.arena_used // grid.cluster_bytes * grid.cluster_blocks * grid.warps
        rows = np.empty((32 * warps, ROW), np.int64)
        self.rows = rows[: jit().function(list_groups)(grid.address, running.arena.address, rows.ctypes.data)]
        self._tops: dict[tuple[int, int, int], list[Call]] = {}
        machine = executor.machine
        self._faulted = (machine.trouble_warp.address, 1 << machine.trouble_lane) if machine.trouble else (0, 0)

    def select(self, block: int | None = None, warp: int | None = None) -> Iterator[Row]:
        rows = self.rows if block is None else self.rows[self.rows[:, 1] == block]
        return map(Row._make, (rows if warp is None else rows[rows[:, 2] == warp]).tolist())

    def row_of(self, block: int, thread: int) -> Row | None:
        return next((each for each in self.select(block, thread // 32) if each.mask >> thread % 32 & 1), None)

    @cached_property
    def started(self) -> Ranges:
        """The blocks that have."""
        grid, size = self.running.grid, self.running.launch.grid
        shape = [grid.cluster_size[axis] for axis in range(3)]
        if shape[1:] == [1, 1]:
            return [(0, grid.started * shape[0] - 1)] if grid.started else []
        z, y, x = np.indices(size[::-1], sparse=True)
        clusters = (z // shape[2] * (size[1] // shape[1]) + y // shape[1]) * (size[0] // shape[0]) + x // shape[0]
        return ranges.from_values(np.flatnonzero(clusters < grid.started).tolist())

    def absent_blocks(self) -> dict[str, Ranges]:
        live, total = ranges.from_values(np.unique(self.rows[:, 1]).tolist()), prod(self.running.launch.grid)
        return {
            "exited": ranges.intersection(self.started, _others(live, total)),
            "not-started": _others(self.started, total),
        }

    def faulted_lane(self, row: Row) -> int:
        return row.mask & self._faulted[1] if row.warp == self._faulted[0] else 0

    def stacks(self, row: Row) -> Iterator[tuple[int, list[Call]]]:
        """Lanes, and their calls from the innermost of the user's own."""
        for mask, calls in self._unwound(row.warp, row.mask, self._top(row)):
            first = next((at for at, each in enumerate(calls) if each.activation.is_users), 0)
            yield mask, [each for each in calls[first:] if each.activation.line] or calls[:1]

    def _unwound(self, warp: int, mask: int, calls: list[Call]) -> Iterator[tuple[int, list[Call]]]:
        pending = [(mask, calls)]
        while pending:
            mask, calls = pending.pop()
            if calls[-1].routine.function.is_kernel:
                yield mask, calls
                continue
            offset, callers = calls[-1].frame, dict[int, int]()
            returns = (ctypes.c_uint32 * 32).from_address(Warp(warp).registers + (offset & 0xFFFFFFFF))[:]
            for lane in lanes(mask):
                callers[returns[lane]] = callers.get(returns[lane], 0) | 1 << lane
            for segment, part in callers.items():
                frame, piece = self.kernel.program.segments[segment]
                assert piece.resumes
                pending.append(
                    (part, calls + self._codes.calls_at(self.kernel, frame, piece.resumes.index, offset - frame.size))
                )

    def calls_at_site(self, site: int, frame: int) -> list[Call]:
        program = self.kernel.program
        function = next(each for each, first in reversed(program.first_site.items()) if first <= site)
        return self._codes.calls_at(self.kernel, program.frames[function], program.sites[site].index, frame)

    def _top(self, row: Row) -> list[Call]:
        program = self.kernel.program
        if self.faulted_lane(row):
            return self.calls_at_site(self.executor.machine.trouble_site, row.frame)
        if row[4:] not in self._tops:
            frame = program.segments[row.pc][0]
            self._tops[row.pc, row.frame, row.state] = self._codes.calls_at(
                self.kernel, frame, self._index(row), row.frame
            )
        return self._tops[row.pc, row.frame, row.state]

    def _index(self, row: Row) -> int:
        frame, piece = self.kernel.program.segments[row.pc]
        if row.state >= State.SLEEPING:
            for each in frame.pieces:
                if each.next is piece and each.last and (row.state > State.SLEEPING or each.ending == Ending.SLEEP):
                    return each.last.index
        for _ in frame.pieces:
            if first := next(iter(piece.instructions), piece.branch):
                return first.index
            if not piece.next:
                break
            piece = piece.next
        return len(frame.function.instructions) - 1


class Thread:
    def __init__(self, residents: Residents, focus: Focus) -> None:
        if not (row := residents.row_of(focus.block, focus.thread)):
            has_started = ranges.contains(residents.started, focus.block)
            raise UsageError("That thread has exited." if has_started else "That thread's block has not started.")
        self.residents, self.focus, self.row = residents, focus, row
        self.warp, self.lane = Warp(row.warp), focus.thread % 32
        self.calls = next(calls for mask, calls in residents.stacks(row) if mask >> self.lane & 1)

    def view(self, level: int) -> View:
        return View(self.residents, self.warp, self.lane, self.calls[min(level, len(self.calls) - 1)])


class View:
    """What one call of one thread sees."""

    def __init__(self, residents: Residents, warp: Warp, lane: int, call: Call) -> None:
        self._residents, self._warp, self._lane, self.call = residents, warp, lane, call
        self.names = call.names(residents.running.launch.shared_bytes)

    def parse(self, text: str) -> Operand:
        return expressions.parse(text, self.names, partial(evaluate, reader=self))

    def leaf(self, term: Term) -> int | None:
        warp, lane, launch = self._warp, self._lane, self._residents.running.launch
        if term.op == Op.SPECIAL:
            thread = (Words(warp.thread_ids)[32 * axis + lane] for axis in range(3))
            return int((*thread, warp.block.x, warp.block.y, warp.block.z, *launch.block, *launch.grid)[term.value])
        if term.op == Op.LOCAL:
            return LOCAL_WINDOW + (self.call.frame >> 32) + term.value
        registers = warp.registers + (self.call.frame & 0xFFFFFFFF)
        if not Words(registers + (term.value >> 32))[0] >> lane & 1:
            return None
        return (Longs if term.op == Op.LONG else Words)(registers + (term.value & 0xFFFFFFFF))[lane] % 2**64

    def read(self, address: int, size: int) -> bytes:
        if len(data := self.readable(address, size)) < size:
            raise UsageError(f"Cannot access memory at address {(address + len(data)) % 2**64:#x}")
        return data

    def readable(self, address: int, most: int) -> bytes:
        """As much of it as exists."""
        warp, grid, window, offset = self._warp, self._warp.grid, address >> 32 << 32, address & 0xFFFFFFFF
        if window == LOCAL_WINDOW:
            end = min(offset + most, grid.local_bytes)
            cells = range(offset - offset % LOCAL_CELL, end, LOCAL_CELL)
            data = b"".join(
                ctypes.string_at(warp.local + 32 * at + self._lane * LOCAL_CELL, LOCAL_CELL) for at in cells
            )
            return data[offset % LOCAL_CELL :][: max(end - offset, 0)]
        if window == PARAMETER_WINDOW:
            start, size, delta = grid.parameters.start, grid.parameters.size, grid.parameters.delta
        elif window == SHARED_WINDOW and (rank := offset >> RANK_SHIFT) <= grid.cluster_blocks:
            shared, address = (
                (warp.block.cluster.blocks[rank - 1] if rank else warp.block).shared,
                offset & SHARED_OFFSET,
            )
            start, size, delta = shared.start, shared.size, shared.delta
        elif entry := self._residents.executor.memory.entry(address):
            start, size, delta = (
                entry.allocation.address,
                entry.allocation.size,
                entry.backing - entry.allocation.address,
            )
        else:
            return b""
        return (
            ctypes.string_at(address + delta, min(most, start + size - address))
            if start <= address < start + size
            else b""
        )


def shared_event_address(block: int, address: int) -> int:
    return SHARED_TAG | block << BLOCK_SHIFT | address & SHARED_OFFSET


def _others(blocks: Ranges, total: int) -> Ranges:
    gaps = zip([-1, *(last for _, last in blocks)], [*(first for first, _ in blocks), total], strict=True)
    return [(before + 1, after - 1) for before, after in gaps if after - before > 1]
