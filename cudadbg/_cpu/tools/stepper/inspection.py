"""Answers a debugger's questions about a device that stands still."""

from __future__ import annotations

import dataclasses
from math import prod

import numpy as np

from cudadbg._cpu.dsl.language import lanes
from cudadbg._cpu.executor import Executor
from cudadbg._cpu.machine.records import RANK_SHIFT, SHARED_WINDOW, State
from cudadbg._cpu.tools.stepper.across import spread
from cudadbg._cpu.tools.stepper.capture import variables_of
from cudadbg._cpu.tools.stepper.threads import Codes, Residents, Thread, View, shared_event_address
from cudadbg._errors import UsageError
from cudadbg._report import model, ranges
from cudadbg._report.model import Frame, Span, ThreadGroup
from cudadbg._report.values import Value
from cudadbg._symbols import operands, printing
from cudadbg._symbols.saved import saved_type
from cudadbg._symbols.terms import ValueUnknown, evaluate
from cudadbg._symbols.types import Array, bare
from cudadbg._target.debugging import Extent, Focus, Spread, StackFrame, Watchpoint

_MOST_WATCHED_BYTES = 1 << 16
_MOST_DRAWN = 1 << 22
_MOST_FRAMES_WITH_ARGUMENTS = 200


class Inspection:
    """Its public methods are the questions."""

    def __init__(self, executor: Executor, codes: Codes) -> None:
        self._executor, self._codes = executor, codes

    def residents(self, launch: int) -> Residents:
        running = next((each for each in self._executor.running if each.number == launch), None)
        if not running:
            raise UsageError("That launch is not running.")
        return Residents(self._executor, self._codes, running)

    def thread(self, focus: Focus) -> Thread:
        return Thread(self.residents(focus.launch), focus)

    def stack(self, focus: Focus) -> list[StackFrame]:
        thread, frames = self.thread(focus), []
        for level, call in enumerate(thread.calls):
            view, (function, file, line, *_) = thread.view(level), call.activation
            arguments = [
                f"{name}={printing.show_or_why(each, view) if operands.kind_of(each.type) else '...'}"
                for name, role, each in (variables_of(view) if level < _MOST_FRAMES_WITH_ARGUMENTS else ())
                if role == "argument"
            ]
            scope = call.activation.scope
            key = call.frame, call.routine.indices(scope.span if scope else None).start
            frames.append(StackFrame(function, file, line, ", ".join(arguments), key))
        return frames

    def variables(self, focus: Focus, level: int) -> list[Value]:
        view = self.thread(focus).view(level)
        if not view.call.routine.code.info:
            raise UsageError("This build has lines but no variables, as with -rdc.")
        return [
            Value(name, role, printing.type_name(each.type), printing.show_or_why(each, view))
            for name, role, each in variables_of(view)
        ]

    def evaluate(self, focus: Focus, level: int, text: str, letter: str) -> str:
        view = self.thread(focus).view(level)
        try:
            return printing.show(view.parse(text), view, letter, is_whole=True)
        except ValueUnknown as unknown:
            return f"<{unknown.why}>"

    def type_of(self, focus: Focus, level: int, text: str) -> str:
        return printing.type_name(self.thread(focus).view(level).parse(text).type)

    def across(self, focus: Focus, level: int, text: str, extent: Extent) -> Spread:
        return spread(self.thread(focus), level, text, extent)

    def array(self, focus: Focus, level: int, text: str) -> np.ndarray:
        view = self.thread(focus).view(level)
        operand, shape = view.parse(text), list[int]()
        element = operand.type
        while isinstance(array := bare(element), Array):
            element, shape = array.element, [*shape, array.count or 0]
        kind = operands.kind_of(element)
        if not kind or not shape or not operand.address or not 0 < prod(shape) <= _MOST_DRAWN:
            raise UsageError(f"That is not an array of at most {_MOST_DRAWN:,} numbers. For a pointer, write p[0]@64.")
        data = view.read(evaluate(operand.address, view), operand.type.size or 0)
        if kind == "bfloat16":
            return (np.frombuffer(data, np.uint16).astype(np.uint32) << 16).view(np.float32).reshape(shape)
        return np.frombuffer(data, kind).reshape(shape)

    def placed(self, focus: Focus, level: int, watchpoint: Watchpoint) -> Watchpoint:
        return place(watchpoint, self.thread(focus).view(level), focus)

    def groups(self, launch: int, block: int | None = None, warp: int | None = None) -> list[ThreadGroup]:
        """Of the whole launch, or the live threads of one warp."""
        residents = self.residents(launch)
        size = prod(residents.running.launch.block)
        masks: dict[tuple[model.State, tuple[Frame, ...]], dict[int, int]] = {}  # the threads of each block, as bits
        live: dict[int, int] = {}
        for row in residents.select(block, warp):
            live[row.block] = live.get(row.block, 0) | row.mask << 32 * row.number
            waits = "at-warp-sync" if row.state == State.AT_SYNC else "at-barrier"
            state: model.State = "running" if row.state < State.AT_SYNC else waits  # type: ignore[assignment]
            for mask, calls in residents.stacks(row):
                chain = tuple(
                    Frame(a.file, a.line, a.function, a.is_users) for a in (each.activation for each in calls)
                )
                faulted = mask & residents.faulted_lane(row)
                for key, part in (((state, chain), mask & ~faulted), (("faulted", chain), faulted)):
                    if part:
                        blocks = masks.setdefault(key, {})  # type: ignore[arg-type]
                        blocks[row.block] = blocks.get(row.block, 0) | part << 32 * row.number
        if block is None:
            masks["exited", ()] = {each: gone for each, mask in live.items() if (gone := ~mask & (1 << size) - 1)}
        spans = {key: _spans(blocks) for key, blocks in masks.items()}
        for why, absent in residents.absent_blocks().items() if block is None else ():
            spans.setdefault((why, ()), []).extend([Span(absent, [(0, size - 1)])] * bool(absent))  # type: ignore[arg-type]
        return [_group(state, chain, each) for (state, chain), each in spans.items() if each]


def place(watchpoint: Watchpoint, view: View, focus: Focus) -> Watchpoint:
    operand = view.parse(watchpoint.text)
    address = evaluate(operand.address, view) if operand.address else None
    is_shared = address is not None and address >> RANK_SHIFT == SHARED_WINDOW >> RANK_SHIFT
    if address is None or (address >> 56 and not is_shared):
        raise UsageError(
            f"Only global memory and the block's shared memory can be watched, and {watchpoint.text} is in neither. "
            "For a thread's own variable, give a breakpoint a condition."
        )
    if not 0 < (size := operand.type.size or 0) <= _MOST_WATCHED_BYTES:
        raise UsageError(f"A watchpoint covers from 1 to {_MOST_WATCHED_BYTES:,} bytes, not {size:,}.")
    view.read(address, size)
    return dataclasses.replace(
        watchpoint,
        address=shared_event_address(focus.block, address) if is_shared else address,
        size=size,
        launch=focus.launch * is_shared,
        type=saved_type(operand.type),
    )


def _spans(masks: dict[int, int]) -> list[Span]:
    blocks: dict[int, list[int]] = {}
    for block, mask in sorted(masks.items()):
        blocks.setdefault(mask, []).append(block)
    return [Span(ranges.from_values(each), ranges.from_values(lanes(mask))) for mask, each in blocks.items()]


def _group(state: model.State, chain: tuple[Frame, ...], spans: list[Span]) -> ThreadGroup:
    file, line = (chain[0].file, chain[0].line or None) if chain else (None, None)
    return ThreadGroup(state, line, sum(map(ranges.span_size, spans)), file, list(chain), spans)
