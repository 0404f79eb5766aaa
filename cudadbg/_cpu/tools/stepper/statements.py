"""A kernel as the debugger runs it: it tells of its accesses, and each statement has a mark."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from cudadbg._cpu.dsl.language import fields
from cudadbg._cpu.executor import Executor, Kernel
from cudadbg._cpu.tools.stepper.formulas import compile_test
from cudadbg._cpu.tools.stepper.hooks import Flag, Mark
from cudadbg._cpu.tools.stepper.threads import Call, Codes
from cudadbg._errors import UsageError
from cudadbg._ptx.marks import STATEMENT
from cudadbg._symbols import expressions, operands
from cudadbg._symbols.breakpoints import statements_of
from cudadbg._symbols.naming import no_count
from cudadbg._symbols.terms import Op, Term, apply
from cudadbg._target.debugging import Breakpoint

_COMPILED_AT_ONCE = 4000  # instructions; then no step waits for the compiler


class Statements:
    def __init__(self, kernel: Kernel, executor: Executor, codes: Codes) -> None:
        self.kernel = twin = kernel.telling(executor.backing)
        self.calls: dict[int, list[Call]] = {}  # this and `breakpoints` are by segment
        self.breakpoints: dict[int, list[Breakpoint]] = {}
        self._marks = marks = np.zeros(len(twin.segments), [(name, np.int64) for name in fields(Mark)])
        self._armed: Sequence[Breakpoint] = ()
        self._targets: Sequence[int] = ()
        lines: dict[object, int] = {}
        for number, (frame, piece) in enumerate(twin.program.segments):
            if piece.body and piece.body[0].op == STATEMENT:
                self.calls[number] = codes.calls_at(twin, frame, piece.body[0].index, 0)
                call, twin.segments["mark"][number] = self.calls[number][0], marks[number:].ctypes.data
                marks["line"][number] = lines.setdefault(line_of(call), len(lines) + 1)
        if len(twin.program.sites) < _COMPILED_AT_ONCE:
            twin.compile_all()

    def arm(self, breakpoints: Sequence[Breakpoint], targets: Sequence[int]) -> None:
        """`targets` may be another kernel's, since only the thread in focus heeds them."""
        if targets != self._targets:
            self._targets = targets
            self._flag(Flag.TARGET, [each for each in targets if each in self.calls])
        if breakpoints == self._armed:
            return
        self._armed, self.breakpoints = breakpoints, {}
        segments = {(calls[0].routine, calls[0].at): number for number, calls in self.calls.items()}
        for routine in {routine for routine, _ in segments}:
            for each in breakpoints:
                for index in (at for at in statements_of(routine, each) if (routine, at) in segments):
                    self.breakpoints.setdefault(segments[routine, index], []).append(each)
        self._flag(Flag.BREAK, [*self.breakpoints])
        self._marks["condition"], self.kernel.segments["has_breakpoint"] = 0, self._marks["flags"] & int(Flag.BREAK)
        for number, here in self.breakpoints.items():
            if all(each.condition for each in here):
                terms = (_condition(each, self.calls[number][0]) for each in here)
                self._marks["condition"][number] = compile_test(reduce(partial(apply, Op.OR), terms))

    def _flag(self, flag: Flag, segments: list[int]) -> None:
        self._marks["flags"] &= ~int(flag)
        self._marks["flags"][segments] |= int(flag)


def line_of(call: Call) -> object:
    return call.activation.scope, *call.activation[:3]


def _condition(breakpoint: Breakpoint, call: Call) -> Term:
    try:
        return operands.truth(expressions.parse(breakpoint.condition or "", call.names(0), no_count))
    except UsageError:
        return Term(Op.UNKNOWN)  # the stop will say why
