"""A debugger's state, and the running of its program from one stop to the next."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from cudadbg._errors import UsageError
from cudadbg._frontend.debugger.breakpoints import Breakpoints
from cudadbg._frontend.debugger.scenes import LiveScene, SavedScene, Scene, first_live
from cudadbg._frontend.debugger.screens import Screen
from cudadbg._frontend.debugger.stops import announce, exit_line
from cudadbg._frontend.debugger.targets import KernelsTarget, ProgramTarget, Target
from cudadbg._frontend.outcome import last, remember
from cudadbg._frontend.transcript import Transcript
from cudadbg._ptx.names import function_name
from cudadbg._report.model import Record, Status, Suspicion
from cudadbg._session.inferior import Inferior, Output, Over, Start, WorkerGone
from cudadbg._session.values import chosen_threads
from cudadbg._target.debugging import Breakpoint, Focus, Leaving, Motion, Plan, Stop, Watchpoint
from cudadbg._target.worker import Ending
from cudadbg._views.text.report import cause_lines, note_lines

_LONGEST_STEP_S = 5.0


@dataclasses.dataclass
class _Run:
    inferior: Inferior
    transcript: Transcript
    complete: Callable[[Record], None]
    is_quiet: bool
    record: Record | None = None  # once the watchdog has given its verdict
    stop: Stop | None = None
    is_reported: bool = False
    is_at_end: bool = False  # it stands at that verdict


class Session:
    def __init__(self, target: Target | None = None, *, record: Record | None = None) -> None:
        self.target, self.breakpoints, self.screen = target, Breakpoints(), Screen()
        self.lock = threading.RLock()
        self.live: LiveScene | None = None
        self.may_reorder = True
        self.outdated: object = None  # a report that is of some other program
        self.at_stop: Callable[[], None] = lambda: None
        self.on_record: Callable[[Record], None] = lambda _: None
        self._run: _Run | None = None
        self._record, self._saved = record, SavedScene(record) if record and record.values else None

    @property
    def is_running(self) -> bool:
        return self._run is not None

    @property
    def verdict(self) -> Record | None:
        """The report of the hang, fault or deadline at which the program stands."""
        return self._run.record if self._run and self._run.is_at_end else None

    @property
    def record(self) -> Record | None:
        report = last()
        return self._record or (report._record if report and report is not self.outdated else None)

    @property
    def scene(self) -> Scene:
        if self._run:
            return self.stopped
        if not (record := self.record):
            raise UsageError("The program is not being run.")
        if not self._saved or self._saved.record is not record:
            self._saved = SavedScene(record)
        return self._saved

    @property
    def stopped(self) -> LiveScene:
        if not self.live:
            raise UsageError(
                "No kernel is running: the program is in its host code."
                if self._run
                else "The program is not being run."
            )
        return self.live

    def retarget(self, target: Target, *, keeps_breakpoints: bool) -> None:
        is_first = self.target is None
        self.close()
        self.target, self.on_record = target, lambda _: None
        if not keeps_breakpoints and not is_first:
            self.breakpoints = Breakpoints()

    def relocate(self) -> None:
        for line in self.breakpoints.relocate(self.target) if self.target else ():
            self.screen.say(line)

    def kill(self) -> None:
        run, self._run, self.live = self._run, None, None
        if run:
            run.inferior.kill()

    def close(self) -> None:
        self.kill()
        if isinstance(self.target, KernelsTarget):
            self.target.close()

    def plan(self, motion: Motion, more: Sequence[Watchpoint] = ()) -> Plan:
        assert self.target
        options, scene = self.target.options, self.live
        return Plan(
            motion,
            self.breakpoints.enabled(Breakpoint),
            [*self.breakpoints.enabled(Watchpoint), *more],
            scene.focus if scene else None,
            scene.level if scene else 0,
            self.may_reorder and not options.seed and options.schedule != "serial",
        )

    def run(self, motion: Motion = "continue", *, is_quiet: bool = False) -> None:
        """If it `is_quiet` and never stops, it ends as a run without the debugger does."""
        if not isinstance(self.target, ProgramTarget):
            raise UsageError(
                "Launch a kernel from Python to run it."
                if self.target
                else "There is no program. Run a %%cuda cell first."
            )
        self.kill()
        self.begin(*self.target.starter(self.plan(motion)), is_quiet=is_quiet)

    def begin(self, start: Start, complete: Callable[[Record], None], *, is_quiet: bool, **limits: Any) -> None:
        assert self.target
        for entry in self.breakpoints.entries.values():
            entry.hits = 0
        inferior = Inferior(start, dataclasses.replace(self.target.options, **limits))
        self._run = _Run(inferior, Transcript(lambda *output: self.screen.echo(*output)), complete, is_quiet)
        self._follow(self._run, Plan("continue"))

    def resume(self, motion: Motion, more: Sequence[Watchpoint] = ()) -> bool:
        """Returns whether a step ended as it was meant to."""
        run = self._run
        if not run:
            raise UsageError("The program is not being run.")
        if motion != "continue" and not (motion == "reverse-continue" and run.stop):
            self.stopped  # noqa: B018
        if run.is_at_end and run.record and run.record.verdict == "fault" and not motion.startswith("reverse"):
            self.kill()
            self.screen.say("Program terminated by the fault.\nThe program no longer exists.")
            return False
        run.inferior.resume(plan := self.plan(motion, more))
        before = self.live
        self._follow(run, plan)
        live = self.live
        return bool(live and live is not before and live.stop.reason == "step" and live.focus == plan.focus)

    def ask(self, method: str, *arguments: object) -> Any:
        assert self._run
        try:
            return self._run.inferior.ask(self._run.transcript.write, method, *arguments)
        except WorkerGone:
            self.kill()
            raise

    def _follow(self, run: _Run, plan: Plan) -> None:
        try:
            with self.screen.running() as on_status:
                event, why = self._until_stop(run, plan, on_status)
            if isinstance(event, Stop):
                self._stopped(run, plan, event, why)
            else:
                self._ended(run, event)
        except BaseException:
            self.kill()
            raise

    def _until_stop(self, run: _Run, plan: Plan, on_status: Callable[[Status], None]) -> tuple[Stop | Over, list[str]]:
        """With why it was halted, if it was."""
        deadline = time.monotonic() + _LONGEST_STEP_S if plan.motion in ("next", "step", "finish") else None
        why, interrupts = list[str](), 0
        suspicion: Suspicion | None = None
        while True:
            try:
                match event := run.inferior.event():
                    case Stop() | Over():
                        if suspicion and why:
                            why += cause_lines(suspicion.cause, suspicion.observations)
                        return event, why
                    case Output():
                        run.transcript.write(*event)
                    case Status():
                        suspicion = event.suspicion
                        on_status(event)
                    case Record():
                        run.record = event
                    case Leaving():
                        for note in event.notes:
                            self.screen.say(note)
                    case Ending(fault=fault) if fault:
                        why = [f"CUDA Exception: {fault.message}"]
                if deadline and time.monotonic() > deadline and not why:
                    why = [f"The step has not ended after {_LONGEST_STEP_S:g} s, so the program was stopped."]
                    run.inferior.interrupt()
            except KeyboardInterrupt:
                if (interrupts := interrupts + 1) > 2:
                    raise
                why = ["Program received signal SIGINT, Interrupt."]
                run.inferior.interrupt()

    def _stopped(self, run: _Run, plan: Plan, stop: Stop, why: list[str]) -> None:
        if stop.reason == "refused":
            self.screen.say("\n".join(stop.notes))
            if stop.is_past or not self.live or not self.live.stop.is_past:
                return
            stop = dataclasses.replace(stop, reason="halt", notes=["Back at the present."])
        before, run.stop = self.live, stop
        run.is_at_end = bool(
            run.record and stop.reason == "halt" and (run.record.verdict != "timeout" or not run.is_reported)
        )
        self.breakpoints.update(stop.watchpoints)
        if run.is_at_end and run.record:
            why = cause_lines(run.record.cause, [])[:1] if run.is_reported else []
            self._report(run)
        focus = self._focus(stop, before, self.verdict)
        self.live = focus and LiveScene(self.ask, stop, focus, self.verdict)
        assert self.target
        for line in (*why, *announce(stop, plan, before, self.live, self.breakpoints, self.target.texts())):
            self.screen.say(line)
        if self.live:
            self.at_stop()

    def _focus(self, stop: Stop, before: LiveScene | None, record: Record | None) -> Focus | None:
        """The first of the likely ones that is alive."""
        likely = [stop.focus]
        for number, launch in stop.launches.items() if record else ():
            if (
                record
                and (launch.grid, launch.block) == (record.grid, record.block)
                and function_name(launch.kernel) == record.kernel
            ):
                likely += [Focus(number, block, thread) for block, thread, _ in chosen_threads(record)[:1]]
        for focus in filter(None, [*likely, before.focus if before else None]):
            with contextlib.suppress(UsageError):
                self.ask("stack", focus)
                return focus
        places = ((number, first_live(self.ask("groups", number))) for number in stop.launches)
        return next((Focus(number, *place) for number, place in places if place), None)

    def _report(self, run: _Run) -> None:
        if not run.record or run.is_reported:
            return
        run.is_reported, record = True, run.record
        record.stdout, record.stderr, cuts = run.transcript.finish()
        record.notes += cuts
        run.complete(record)
        remember(record)
        self.on_record(record)
        if record.verdict != "finished":
            self.screen.report(record)

    def _ended(self, run: _Run, over: Over) -> None:
        self.kill()
        is_late = run.is_reported
        self._report(run)
        if over.ending and is_late and run.record:
            run.record = dataclasses.replace(run.record, verdict="finished", exit_code=over.ending.exit_code, notes=[])
            if not over.ending.fault:
                run.complete(run.record)
        if run.record and run.record.verdict == "finished" and run.is_quiet and not run.stop:
            self.screen.finished(run.record, is_program=isinstance(self.target, ProgramTarget))
        elif run.record and run.record.verdict == "finished":
            for line in (
                *note_lines(run.record.notes),
                *exit_line(run.record, isinstance(self.target, ProgramTarget), run.stop is not None),
            ):
                self.screen.say(line)
