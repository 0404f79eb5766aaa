"""A copy of the device from an earlier time, in a fork of the worker.

A fork has only the device's thread, so nothing of the host's runs twice, and what its kernels print is dropped. It is
made inside the callback, in the middle of a round. It waits there as a checkpoint, and forks again for each errand.
"""

from __future__ import annotations

import os
import signal
from collections import deque
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import NamedTuple, NoReturn

from cudadbg._cpu.executor.journal import Ran
from cudadbg._cpu.executor.rerun import Rerun
from cudadbg._cpu.machine.records import NEVER, Group, Warp
from cudadbg._cpu.tools.stepper.controls import Aim, Controls
from cudadbg._cpu.tools.stepper.history import Detour, Entry, History, Launched, Seal, Slice, perform
from cudadbg._cpu.tools.stepper.hooks import Reason
from cudadbg._cpu.tools.stepper.serving import answer_questions, failure
from cudadbg._cpu.tools.stepper.watches import Written
from cudadbg._probe import table
from cudadbg._target.debugging import Focus, Paused, Plan, Stop


class Position(NamedTuple):
    tick: int
    entry: int  # the slice that is under way
    detours: int  # of it, that are over


class Skip(NamedTuple):
    """Become a checkpoint, at that tick or soon after, but before `until`."""

    tick: int
    until: int


class Scan(NamedTuple):
    plan: Plan
    aim: Aim
    until: int
    before: int  # the order of writes that count
    seal: Seal | None


class Visit(NamedTuple):
    plan: Plan
    aim: Aim
    until: int
    reason: str
    written: Written | None
    present: int


class More(NamedTuple):
    entry: int


class Notes(NamedTuple):
    """The last of what a scan went past."""

    broke_at: int
    written: Written | None
    runs: int
    run: tuple[int, int]  # which line, in which frame
    run_at: int
    run_rested_from: int
    was_born: int


class Arrived(NamedTuple):
    aim: Aim


class Diverged(NamedTuple):
    pass


class Copy(Rerun):
    """Making one returns in the process that is to run an errand."""

    def __init__(self, controls: Controls, history: History, link: Connection, position: Position) -> None:
        self.executor, self._controls, self._history, self._native = (
            controls.executor,
            controls,
            history,
            controls.native,
        )
        self._pages, self._kernels = {}, {}
        self._link, self._at = link, position.entry
        self._fetched: deque[Entry] = deque()
        self._slice: Slice | None = None
        self._done, self._is_driving = position.detours, False
        # Above all the program's pipes, whose readers would wait for this process too.
        os.closerange(3, link.fileno())
        os.closerange(link.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        history.close()
        history.follower, controls.handler = self, self._called
        self.executor.silence()
        self._wait()

    def _wait(self) -> None:
        while True:
            self._errand: Skip | Scan | Visit | None = self._link.recv()
            handle = recv_handle(self._link)
            if not os.fork():
                break
            os.close(handle)
        self._link.close()
        self._link, errand = Connection(handle), self._errand
        assert errand is not None
        self._fetched.clear()  # the last of them may have grown since
        entry = self._entry()
        assert isinstance(entry, Slice)
        self._slice, self._native.until = entry, errand.until
        is_scan = isinstance(errand, Scan)
        self._controls.arm(*(errand[:2] if is_scan else (Plan("continue"), Aim())), is_noting=is_scan)  # type: ignore[arg-type]
        self._set_due()

    def _entry(self) -> Entry | None:
        if not self._fetched:
            self._link.send(More(self._at))
            self._fetched.extend(self._link.recv())
        return self._fetched.popleft() if self._fetched else None

    def _set_due(self) -> None:
        detours = self._slice.detours[self._done :] if self._slice else []
        skip = self._errand.tick if isinstance(self._errand, Skip) else NEVER
        self._native.alert = 0
        self._native.due = min(detours[0].tick if detours else NEVER, skip)

    def _called(self, reason: Reason, warp: Warp, group: Group) -> bool:
        try:
            if reason == Reason.DUE:
                return self._when_due()
            if reason == Reason.UNTIL:
                self._reached(warp, group)
            elif stop := self._controls.stop_for(reason, warp, group):
                self._pause(stop)
        except BaseException as error:
            self._fail(error)
        return False

    def _when_due(self) -> bool:
        assert self._slice
        if isinstance(self._errand, Skip) and self._native.tick >= self._errand.tick:
            self._link.send(Position(self._native.tick, self._at, self._done))
            self._wait()
            return False
        self._done += 1
        self._take_detour(self._slice.detours[self._done - 1])
        self._set_due()
        return True

    def _take_detour(self, detour: Detour) -> None:
        if detour.tick != self._native.tick:
            self._end(Diverged())
        self.executor.write_table(table.CONTROL_AT, detour.control)
        for action in detour.actions:
            perform(self._controls, action)
        self._controls.watches.look_for_host()

    def _reached(self, warp: Warp | None = None, group: Group | None = None) -> None:
        """The tick that it was to run to, or the end of the history."""
        errand, controls, native = self._errand, self._controls, self._native
        if native.tick != native.until or isinstance(errand, Skip):
            self._end(None if isinstance(errand, Skip) else Diverged())
        if isinstance(errand, Scan):
            self._check(errand.seal)
            run = (native.run_line, native.run_frame), native.run_at, native.run_rested_from
            self._end(
                Notes(native.broke_at, controls.watches.latest(errand.before), native.runs, *run, native.was_born)
            )
        if not isinstance(errand, Visit):
            if native.written and (last := controls.after_write(None)):
                self._pause(last)
            self._end(Arrived(controls.aim_now()))
        controls.arm(errand.plan, errand.aim)
        running: Focus | None = controls.focus_in(warp, group.mask) if warp and group else errand.plan.focus
        stop = Stop("step", errand.plan.focus) if errand.reason == "step" else Stop("beginning", running)
        if errand.reason == "breakpoint" and warp and group:
            stop = controls.at_breakpoint(warp, group, -1) or Stop("step", running)
        elif errand.written:
            stop = controls.after_write(running, errand.written) or Stop("step", errand.written.changes[0].writer)
        controls.excuse(stop.focus)
        self._errand, native.until = None, errand.present
        self._pause(stop)

    def _pause(self, stop: Stop) -> None:
        stop.is_past = True
        self._link.send((Paused(self._controls.completed(stop)), self._native.tick))
        plan, aim = answer_questions(self._link, self._controls)
        self._controls.arm(plan, aim)
        self._controls.excuse(aim.focus)

    def _check(self, seal: Seal | None) -> None:
        if seal and (
            seal[:2] != (self._native.tick, self._native.trail)
            or (seal.mapped is not None and seal.mapped != self._history.checksum())
        ):
            self._end(Diverged())

    def slice_begins(self, ran: Ran) -> None:
        self._controls.watches.look_for_host()

    def slice_ends(self) -> None:
        assert self._slice
        self._check(self._slice.seal)
        if self.executor.machine.trouble:
            self._reached()

    def drive(self) -> None:
        """Once the slice in which it was made is over. It must never return to the worker's own code."""
        if self._is_driving:
            return
        self._is_driving = True
        try:
            while True:
                self._at, self._slice, self._done = self._at + 1, None, 0
                self._replay(self._entry())
        except BaseException as error:
            self._fail(error)

    def _replay(self, entry: Entry | None) -> None:
        match entry:
            case None:
                self._reached()
            case Slice():
                self._slice = entry
                self._set_due()
                self.take(entry.ran)
            case Launched(module, started):
                kernel = self._history.modules[module].kernel(started.launch.kernel)
                self.executor.resume(started, self._controls.twin(kernel))
            case Detour():
                self._take_detour(entry)
            case _:
                self.take(entry)

    def _end(self, message: object) -> NoReturn:
        try:
            self._link.send(message)
        finally:
            os._exit(0)

    def _fail(self, error: BaseException) -> NoReturn:
        self._end(failure(error))
