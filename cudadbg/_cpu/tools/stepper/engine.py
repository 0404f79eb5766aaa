"""Stops the device for a debugger, and carries out its plans.

A stop is a callback that has not returned, so the scheduler goes on exactly where it was, and neither the host nor the
watchdog can tell. `_target/debugging.py` has the messages.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from typing import cast

from cudadbg._artifacts import SourceFile
from cudadbg._cpu.executor import Executor, Kernel
from cudadbg._cpu.executor.journal import Ran
from cudadbg._cpu.machine.records import Group, Warp
from cudadbg._cpu.tools.stepper.controls import Aim, Controls
from cudadbg._cpu.tools.stepper.copies import Position
from cudadbg._cpu.tools.stepper.history import Detour, History, Seal, Slice
from cudadbg._cpu.tools.stepper.hooks import Reason
from cudadbg._cpu.tools.stepper.past import Past
from cudadbg._cpu.tools.stepper.serving import answer, failure
from cudadbg._cpu.tools.stepper.threads import Codes
from cudadbg._cpu.tools.stepper.turns import Turns
from cudadbg._errors import UsageError
from cudadbg._probe import table
from cudadbg._target.debugging import CANCEL, GO, Answer, Focus, Leaving, Paused, Plan, Question, Stop
from cudadbg._target.worker import Allocation, Launch

_TICKS_BETWEEN_LOOKS = 1 << 16  # at whether a checkpoint is due
_STEP_S = 1e-4  # about what a copy takes for a launch or a slice, beside the kernel's work


class Stepper:
    """Attach it before anything is loaded. `flush` passes on what kernels have printed."""

    def __init__(
        self, executor: Executor, link: Connection, sources: Mapping[str, SourceFile], flush: Callable[[], None]
    ) -> None:
        self._executor, self._link, self._flush = executor, link, flush
        self._controls = controls = Controls(executor, Codes(sources), self._called)
        self._native, self._history = controls.native, History(executor, self)
        self._past, self._turns = Past(controls, self._history, link), Turns(controls)
        executor.journal, executor.tool = self._history, self
        self._slice: Slice | None = None
        self._entry = 0
        self._seal = Seal(0, 0, None)
        self._last: Stop | None = None  # in the present
        self._notes: list[str] = []
        self._since = time.monotonic()

    def begin(self, plan: Plan) -> None:
        """A program, or a launch from Python."""
        self._past.clear()
        self._controls.arm(plan, self._controls.aim(plan))

    def halt(self) -> None:
        """Between slices."""
        machine, focus = self._executor.machine, None
        if machine.trouble:
            focus = self._controls.focus_in(machine.trouble_warp, 1 << machine.trouble_lane)
        self._pause_between(Stop("halt", focus))

    # What the executor tells a tool, and its journal a follower.

    def added(self, allocation: Allocation) -> None:
        """The history has this, and the next two."""

    def removed(self, address: int, size: int) -> None: ...

    def written(self, address: int, size: int) -> None: ...

    def kernel_for(self, kernel: Kernel, launch: Launch, number: int) -> Kernel:
        return self._controls.twin(kernel)

    def ran(self) -> None:
        if self._past.copy:
            self._past.copy.drive()

    def slice_begins(self, ran: Ran) -> None:
        self._slice, self._entry, self._since = Slice(ran), self._history.end, time.monotonic()
        self._history.add(self._slice)
        self._controls.watches.look_for_host()
        self._native.alert = 0
        if self._past.is_due():
            self._native.due = self._native.tick

    def slice_ends(self) -> None:
        assert self._slice
        self._past.worked += time.monotonic() - self._since + _STEP_S
        self._slice.seal, self._slice = self._sealed(if_cheap=not self._executor.machine.finished), None
        if self._native.written and (stop := self._controls.after_write(None)):
            self._pause_between(stop)

    def _sealed(self, *, if_cheap: bool = False) -> Seal:
        return Seal(self._native.tick, self._native.trail, self._history.checksum(if_cheap=if_cheap))

    def _called(self, reason: Reason, warp: Warp, group: Group) -> bool:
        try:
            if self._native.is_alone:
                return self._turns.called(reason, warp, group)
            assert self._slice
            self._past.worked += time.monotonic() - self._since
            if self._past.is_due(is_stop=reason != Reason.DUE):
                self._past.checkpoint(Position(self._native.tick, self._entry, len(self._slice.detours)))
                if self._past.copy:
                    return False
            self._native.due, is_disturbed = self._native.tick + _TICKS_BETWEEN_LOOKS, False
            if reason != Reason.DUE and (stop := self._controls.stop_for(reason, warp, group)):
                self._slice.detours.append(detour := Detour(self._native.tick, []))
                if not (is_disturbed := self._pause(stop, detour)):
                    self._slice.detours.pop()
            self._since = time.monotonic()
        except BaseException as error:  # it cannot pass through native code
            try:
                self._link.send(failure(error))
            finally:
                os._exit(1)
        return is_disturbed

    def _pause_between(self, stop: Stop) -> None:
        control = self._executor.read_table(table.CONTROL_AT, table.CONTROL.itemsize).tobytes()
        self._history.add(detour := Detour(self._native.tick, [], control))
        self._pause(stop, detour)

    def _pause(self, first: Stop, detour: Detour) -> bool:
        """Returns whether the device was changed."""
        self._turns.actions = detour.actions
        stop: Stop | None = self._settled(first)
        while stop:
            stop.notes[:0], self._notes = self._notes, []
            self._flush()
            self._link.send(Paused(stop))
            plan = self._serve()
            try:
                stop = self._carry_out(plan)
            except UsageError as error:
                stop = Stop("refused", notes=[str(error)], is_past=self._past.is_visited)
                stop = stop if stop.is_past else self._controls.completed(stop)
        self._note_host()
        self._link.send(Leaving(self._notes))
        self._notes = []
        while self._link.recv() != GO:
            pass
        if detour.actions:
            self._history.disturbed()
        return bool(detour.actions)

    def _settled(self, stop: Stop) -> Stop:
        """A stop in the present."""
        is_arrival = stop.reason in ("breakpoint", "step") and not self._native.lane
        if is_arrival and stop.focus and self._controls.plan.may_reorder and (write := self._turns.gather(stop.focus)):
            stop.changes, stop.written_at = write.changes, write.written_at
        self._last, self._seal = stop, self._sealed()
        return self._controls.completed(stop)

    def _note_host(self) -> None:
        """A host thread may have written mapped memory during the stop."""
        if self._history.checksum() != self._seal.mapped:
            self._turns.actions += self._history.mapped_memory()
            self._controls.watches.look_for_host()
            self._seal = self._sealed()

    def _serve(self) -> Plan:
        while not isinstance(message := self._link.recv(), Plan):
            if message != CANCEL:
                self._link.send(self._answer(message))
        return message

    def _answer(self, question: Question) -> Answer:
        if question.method == "polled":
            focus = cast(Focus, question.arguments[0])
            self._controls.arm(Plan("continue"), Aim())
            self._note_host()
            words, self._seal = self._turns.polled(focus), self._sealed()
            return Answer(words)
        return self._past.ask(question) if self._past.is_visited else answer(self._controls, question)

    def _carry_out(self, plan: Plan) -> Stop | None:
        """None once the scheduler is to go on."""
        controls, past = self._controls, self._past
        if isinstance(aim := self._answer(Question("aim", (plan,))).value, Exception):
            raise aim
        if plan.motion.startswith("reverse"):
            return past.go_back(plan, aim, self._seal)
        if aim.focus:
            past.stepped_from(aim.focus)
        leader = plan.focus
        if past.is_visited:
            if isinstance(aim := past.go_on(plan, aim), Stop):
                return aim
            leader = self._recall_stop()
        else:
            controls.excuse(aim.focus)
        controls.arm(plan, aim)
        if self._executor.fault:
            return controls.completed(Stop("halt", self._last.focus if self._last else None))
        self._note_host()
        began, stop = time.monotonic(), None
        if plan.may_reorder and aim.focus and not aim.takes_any:
            stop = self._turns.step(aim.focus, self._notes)
        elif plan.may_reorder and leader and self._turns.actions:
            stop = self._turns.lead(leader)
        past.worked += time.monotonic() - began
        return stop and self._settled(stop)

    def _recall_stop(self) -> Focus | None:
        """Coming from the past, the breakpoint at which the present stands has yet to be hit."""
        if self._last and self._last.focus and self._last.reason in ("breakpoint", "step"):
            self._controls.inspection.thread(self._last.focus).warp.reported = 0
            return self._last.focus
        return None
