"""Sets the native code up for a plan, and says what it stopped for. The present and the past use it alike."""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
from collections.abc import Callable
from typing import NamedTuple

from cudadbg._cpu.dsl.compiler import PREFIX
from cudadbg._cpu.dsl.language import lanes, size_of
from cudadbg._cpu.executor import Executor, Kernel, RunningLaunch
from cudadbg._cpu.executor.address_space import Pages
from cudadbg._cpu.executor.jit import jit
from cudadbg._cpu.machine.records import LOCAL_WINDOW, NEVER, Group, State, Warp
from cudadbg._cpu.tools.stepper import hooks
from cudadbg._cpu.tools.stepper.hooks import Reason, Stepping
from cudadbg._cpu.tools.stepper.inspection import Inspection, place
from cudadbg._cpu.tools.stepper.statements import Statements, line_of
from cudadbg._cpu.tools.stepper.threads import Codes, View
from cudadbg._cpu.tools.stepper.watches import Watches, Written
from cudadbg._errors import UsageError
from cudadbg._symbols import operands, printing
from cudadbg._symbols.operands import Operand
from cudadbg._symbols.terms import constant, evaluate
from cudadbg._target.debugging import Focus, Plan, Stop, Watchpoint

_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 4)

Handler = Callable[[Reason, Warp, Group], bool]  # returns whether the group must give up its turn


class Aim(NamedTuple):
    """Where a step ends. `Stepping` has the same fields."""

    focus: Focus | None = None
    frame: int = 0
    targets: tuple[int, ...] = ()  # segments
    goes_deeper: bool = False
    is_finishing: bool = False
    has_returned: bool = False
    takes_any: bool = False
    function: str = ""  # the symbol of the one that is being finished


class Controls:
    def __init__(self, executor: Executor, codes: Codes, handler: Handler) -> None:
        self.executor, self.handler, self._codes = executor, handler, codes
        self.plan, self._aim = Plan("continue"), Aim()
        self._pages = Pages(size_of(Stepping))
        self.native = native = Stepping(self._pages.address)
        self.inspection = Inspection(executor, codes)
        self.watches = Watches(executor, native, self.inspection)
        self._callback = _CALLBACK(lambda why, warp, group, _: self.handler(Reason(why), Warp(warp), Group(group)))
        native.callback = ctypes.cast(self._callback, ctypes.c_void_p).value or 0
        native.due = native.until = native.limit = NEVER
        native.hook, executor.machine.stepper = jit().address(PREFIX + hooks.before_segment.__name__), native
        executor.listen(hooks.hear_access, native.address)
        self.give_turn, self.admit = jit().function(hooks.give_turn), jit().function(hooks.admit)
        self._statements: dict[Kernel, Statements] = {}  # by the kernel, and by its twin

    def twin(self, kernel: Kernel) -> Kernel:
        """For a launch that is about to start."""
        if kernel not in self._statements:
            made = Statements(kernel, self.executor, self._codes)
            self._statements |= {kernel: made, made.kernel: made}
        self._statements[kernel].arm(self.plan.breakpoints, self._aim.targets)
        self.native.wants_launch = not self.native.is_noting and any(
            each.address is None for each in self.plan.watchpoints
        )
        return self._statements[kernel].kernel

    def launch_of(self, warp: Warp) -> RunningLaunch:
        return next(each for each in self.executor.running if each.number == warp.grid.id)

    def aim(self, plan: Plan) -> Aim:
        """From where the thread in focus is now."""
        if plan.motion.endswith(("continue", "start")) or not plan.focus:
            return Aim(takes_any=plan.motion == "start")
        thread = self.inspection.thread(plan.focus)
        call = thread.view(plan.level).call
        depth = len(inlined := call.routine.activations(call.at)) - inlined.index(call.activation)
        here = {
            at: calls for at, calls in self._statements[call.kernel].calls.items() if calls[0].routine is call.routine
        }
        if plan.motion == "finish" and depth > 1:
            outside = (
                at
                for at, calls in here.items()
                if all(each.activation.scope is not call.activation.scope for each in calls)
            )
            return Aim(plan.focus, call.frame, tuple(outside))
        if plan.motion == "finish":
            if call.routine.function.is_kernel:
                raise UsageError('"finish" not meaningful in the outermost frame.')
            return Aim(plan.focus, call.frame, is_finishing=True, function=call.routine.function.name)
        goes_deeper, is_reverse = plan.motion.endswith("step"), plan.motion.startswith("reverse")
        targets = (
            at
            for at, calls in here.items()
            if (goes_deeper or len(calls) <= depth) and (is_reverse or line_of(calls[0]) != line_of(call))
        )
        return Aim(plan.focus, call.frame, tuple(targets), goes_deeper)

    def arm(self, plan: Plan, aim: Aim, *, is_noting: bool = False) -> None:
        self.plan, self._aim, native = plan, aim, self.native
        for running in self.executor.running:
            self._statements[running.kernel].arm(plan.breakpoints, aim.targets)
        self.watches.arm(plan.watchpoints)
        native.launch, native.block, thread = aim.focus or (0, 0, 0)
        native.index, native.lane = (thread // 32, 1 << thread % 32) if aim.focus and not aim.takes_any else (-1, 0)
        for name in ("frame", "goes_deeper", "is_finishing", "has_returned", "takes_any"):
            setattr(native, name, getattr(aim, name))
        native.is_noting, native.broke_at, native.wants_launch, native.alert = is_noting, -1, 0, 0
        native.runs = native.run_line = native.was_born = 0
        native.moved_at = native.tick

    def aim_now(self) -> Aim:
        native = self.native
        return self._aim._replace(
            frame=native.frame, has_returned=bool(native.has_returned), takes_any=bool(native.takes_any)
        )

    def excuse(self, focus: Focus | None) -> None:
        """Lets that thread go past the statement that it is at."""
        with contextlib.suppress(UsageError):
            if focus and (thread := self.inspection.thread(focus)).row.state <= State.SLEEPING:
                thread.warp.reported |= thread.row.mask

    def stop_for(self, reason: Reason, warp: Warp, group: Group) -> Stop | None:
        """None if it was a false alarm."""
        if reason == Reason.LAUNCH:
            self._place_watchpoints(self.focus_in(warp, group.mask))
            return None
        if reason == Reason.WRITTEN:
            return self.after_write(self.focus_in(warp, group.mask))
        stop = (
            self.at_breakpoint(warp, group, ~warp.reported) if reason == Reason.BREAK else self._after_step(warp, group)
        )
        if stop or not self.native.lane or not self._is_target(warp, group):
            warp.reported |= group.mask
            return stop
        return self.stop_for(Reason.STEP, warp, group)

    def _is_target(self, warp: Warp, group: Group) -> bool:
        mark = warp.grid.segments[group.pc].mark
        return bool(jit().function(hooks.is_target)(self.native.address, mark, group.frame))

    def focus_in(self, warp: Warp, mask: int) -> Focus:
        """The lane in focus if it is among these, or else the first."""
        block, size = warp.block, warp.grid.size
        place = warp.grid.id, (block.z * size[1] + block.y) * size[0] + block.x
        threads = [Focus(*place, 32 * warp.index + lane) for lane in lanes(mask)]
        return self.plan.focus if self.plan.focus in threads else threads[0]

    def at_breakpoint(self, warp: Warp, group: Group, mask: int) -> Stop | None:
        mask = self.native.lane or mask & group.mask
        left = jit().function(hooks.breaking_lanes)(self.native.address, warp.address, group.address, mask)
        residents = self.inspection.residents(warp.grid.id)
        statements = self._statements[residents.kernel]
        call = statements.calls[group.pc][0]._replace(frame=group.frame)
        while left:
            stop = Stop("breakpoint", focus := self.focus_in(warp, left))
            view, left = View(residents, warp, focus.thread % 32, call), left & ~(1 << focus.thread % 32)
            for each in statements.breakpoints[group.pc]:
                try:
                    if each.condition and not evaluate(operands.truth(view.parse(each.condition)), view):
                        continue
                except UsageError as error:
                    stop.notes.append(f"Error in testing the condition of breakpoint {each.number}: {error}")
                stop.breakpoints.append(each.number)
            if stop.breakpoints:
                return stop
        return None

    def _after_step(self, warp: Warp, group: Group) -> Stop:
        aim, stop = self._aim, Stop("step", self.focus_in(warp, self.native.lane or group.mask & ~warp.reported))
        if aim.is_finishing and self.native.lane and stop.focus:
            view = self.inspection.thread(stop.focus).view(0)
            code = view.call.routine.code
            routine = code.routine(code.module.functions[aim.function])
            if routine.function.returns and routine.returns.size:
                result = operands.through_reference(
                    Operand(routine.returns, constant(LOCAL_WINDOW + (aim.frame >> 32)))
                )
                stop.returned = printing.show_or_why(result, view)
        return stop

    def after_write(self, running: Focus | None, written: Written | None = None) -> Stop | None:
        self.native.written = 0
        if not written:
            written = self.watches.latest()
            if not written or all(each.old == each.new for each in written.changes):
                return None
        stop = Stop("watchpoint", written.changes[0].writer or running, changes=written.changes)
        launch = next((each for each in self.executor.running if stop.focus and each.number == stop.focus.launch), None)
        if launch and stop.focus and written.site is not None:
            residents = self.inspection.residents(launch.number)
            calls = residents.calls_at_site(written.site, 0)
            if residents.row_of(*stop.focus[1:]):
                calls += self.inspection.thread(stop.focus).calls
            else:
                stop.focus = running
            stop.written_at = next((each.activation[1:3] for each in calls if each.activation.is_users), None)
        return stop

    def _place_watchpoints(self, focus: Focus) -> None:
        """At the start of a launch, with the names that its first line sees."""
        view, self.native.wants_launch = self.inspection.thread(focus).view(0), 0

        def placed(watchpoint: Watchpoint) -> Watchpoint:
            try:
                return place(watchpoint, view, focus) if watchpoint.address is None else watchpoint
            except UsageError:
                return watchpoint

        self.plan = dataclasses.replace(self.plan, watchpoints=[*map(placed, self.plan.watchpoints)])
        self.watches.arm(self.plan.watchpoints)

    def completed(self, stop: Stop) -> Stop:
        stop.watchpoints, stop.launches = (
            self.plan.watchpoints,
            {each.number: each.launch for each in self.executor.running},
        )
        return stop
