"""Evaluates an expression in every thread of a warp, a block or a grid."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from math import prod
from typing import NamedTuple

import numpy as np

from cudadbg._cpu.dsl.language import lanes
from cudadbg._cpu.machine.records import Warp
from cudadbg._cpu.tools.stepper.formulas import compile_values
from cudadbg._cpu.tools.stepper.threads import Call, Row, Thread, View
from cudadbg._errors import UsageError
from cudadbg._symbols import operands
from cudadbg._symbols.printing import type_name
from cudadbg._symbols.saved import saved_type
from cudadbg._symbols.terms import Term, ValueUnknown, evaluate
from cudadbg._target.debugging import Extent, Spread

_FUNCTION = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 5)
_OUT_OF_SCOPE = "not in scope"


class _Compiled(NamedTuple):
    term: Term
    run: Callable[..., int]


def spread(thread: Thread, level: int, text: str, extent: Extent) -> Spread:
    return _Spreader(thread, level, text, extent).run()


class _Spreader:
    def __init__(self, thread: Thread, level: int, text: str, extent: Extent) -> None:
        self._thread, self._residents, self._text, self._extent = thread, thread.residents, text, extent
        self._function, self._depth = thread.view(level).call.activation.function, len(thread.calls) - level
        self._type = thread.view(level).parse(text).type
        if not operands.kind_of(self._type):
            raise UsageError(f"`across` takes a number or a pointer, not {type_name(self._type)}. Name one part of it.")
        self._compiled: dict[tuple[int, int], _Compiled | None] = {}
        self._reasons = {"": 0, "exited": 1}
        self._result = np.zeros(32, np.uint64)
        self._room = self._result.ctypes.data

    def run(self) -> Spread:
        residents, (_, block, thread), launch = self._residents, self._thread.focus, self._residents.running.launch
        warp = thread // 32 if self._extent == "warp" else None
        rows = list(residents.select(None if self._extent == "grid" else block, warp))
        blocks = {each: at for at, each in enumerate(sorted({row.block for row in rows}))}
        numbers = np.zeros((len(blocks), residents.running.grid.warps, 32), np.uint64)
        gaps = np.ones(numbers.shape, np.uint8)
        for row in rows:
            for mask, calls in residents.stacks(row):
                self._fill(
                    row, mask, calls, numbers[blocks[row.block], row.number], gaps[blocks[row.block], row.number]
                )
        threads = range(prod(launch.block))[slice(None) if warp is None else slice(32 * warp, 32 * warp + 32)]
        columns = slice(threads.start, threads.stop)
        values, missing = numbers.reshape(len(blocks), -1)[:, columns], gaps.reshape(len(blocks), -1)[:, columns]
        absent = residents.absent_blocks() if self._extent == "grid" else {}
        type_ = saved_type(self._type)
        return Spread(
            self._text, self._extent, launch, type_, [*blocks], threads, values, missing, [*self._reasons], absent
        )

    def _fill(self, row: Row, mask: int, calls: list[Call], numbers: np.ndarray, gaps: np.ndarray) -> None:
        chosen = slice(None) if mask == 0xFFFFFFFF else list(lanes(mask))
        # In a recursion, the call that is as deep as the one in focus.
        ordered = [*calls[len(calls) - self._depth :][:1], *calls]
        call = next((each for each in ordered if each.activation.function == self._function), None)
        if not call or not (compiled := self._compile(row, mask, call)):
            gaps[chosen] = self._reason(_OUT_OF_SCOPE)
            return
        doubts = compiled.run(row.warp, call.frame, mask, self._room)
        numbers[chosen], gaps[chosen] = self._result[chosen], 0
        for lane in lanes(doubts):
            try:
                numbers[lane] = evaluate(compiled.term, View(self._residents, Warp(row.warp), lane, call))
                gaps[lane] = 0
            except UsageError as error:
                # The rest most likely fail alike, and to try each of a grid's would take too long.
                why = error.why if isinstance(error, ValueUnknown) else "cannot be evaluated"
                gaps[[each for each in lanes(doubts) if each >= lane]] = self._reason(why)
                if self._extent == "grid":
                    break

    def _compile(self, row: Row, mask: int, call: Call) -> _Compiled | None:
        key = id(call.activation), call.at
        if key not in self._compiled:
            self._compiled[key] = None
            try:
                operand = View(self._residents, Warp(row.warp), next(lanes(mask)), call).parse(self._text)
            except UsageError:
                return None
            if operands.kind_of(operand.type) == operands.kind_of(self._type):
                term = operands.number_of(operand)
                self._compiled[key] = _Compiled(term, _FUNCTION(compile_values(term)))
        return self._compiled[key]

    def _reason(self, why: str) -> int:
        return self._reasons.setdefault(why, len(self._reasons))
