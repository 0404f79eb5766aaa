"""Goes back in time.

Checkpoints are forks of the worker, many for the recent past and few for the distant. Going back scans from the
latest one for the last place to stop, then from the one before, and so on. A second copy then runs to that place, and
stays there to answer questions. The present, and the host with it, waits meanwhile.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from multiprocessing.reduction import send_handle
from typing import Any, NamedTuple

from cudadbg._cpu.tools.stepper.controls import Aim, Controls
from cudadbg._cpu.tools.stepper.copies import Arrived, Copy, Diverged, More, Notes, Position, Scan, Skip, Visit
from cudadbg._cpu.tools.stepper.history import ROOM, History, Seal
from cudadbg._cpu.tools.stepper.serving import failure
from cudadbg._cpu.tools.stepper.watches import Written
from cudadbg._errors import UsageError
from cudadbg._target.debugging import Answer, Focus, Plan, Question, Stop

INTERVAL_S = 0.12  # of real work between checkpoints
_SECONDS_A_BYTE = 3e-9  # more, for the resident threads' memory: after each fork it is copied as it is written
_MOST_CHECKPOINTS = 10
_BATCH = 64
_NOT_REPEATED = (
    "Cannot go back: a second run does not repeat this one, as when the host writes mapped memory while a kernel runs. "
    "So its values are not shown."
)


@dataclass
class _Checkpoint:
    position: Position
    worked: float
    size: int  # of the history by then
    link: Connection
    pid: int = 0


class _Found(NamedTuple):
    order: int  # twice the tick, or one less for the host's write before it
    reason: str
    written: Written | None = None


class Past:
    def __init__(self, controls: Controls, history: History, link: Connection) -> None:
        self._controls, self._history, self._link = controls, history, link
        self._checkpoints: list[_Checkpoint] = []
        self._ended: list[int] = []
        self._breaks = history.breaks
        self._visitor: Connection | None = None
        self._order = 0  # of the visitor's place
        self._rests: dict[Focus, list[int]] = {}  # the ticks from which each thread was stepped
        self.copy: Copy | None = None  # in a fork
        self.worked = 0.0

    @property
    def is_visited(self) -> bool:
        return self._visitor is not None

    def clear(self) -> None:
        self._breaks, self._rests = self._history.breaks, {}
        while self._checkpoints:
            self._drop(0)

    def is_due(self, *, is_stop: bool = False) -> bool:
        """Sooner at a stop, since steps back are likely to follow."""
        resident = sum(each.arena_used for each in self._controls.executor.running)
        interval = INTERVAL_S / 4 if is_stop else INTERVAL_S + min(resident * _SECONDS_A_BYTE, 3 * INTERVAL_S)
        if self._breaks != self._history.breaks:
            self.clear()
        last = self._checkpoints[-1] if self._checkpoints else None
        return not last or self.worked - last.worked > interval or self._history.size - last.size > ROOM // 8

    def checkpoint(self, position: Position) -> None:
        """From the callback, in the scheduler's own turn. It returns in each errand's process too, with `copy` set."""
        ours, theirs = Pipe()
        try:
            pid = os.fork()
        except OSError:  # the past is then further away, or out of reach
            return
        if not pid:
            try:
                ours.close()
                self.copy = Copy(self._controls, self._history, theirs, position)
            except BaseException:
                os._exit(0)
            return
        self._checkpoints.append(_Checkpoint(position, self.worked, self._history.size, ours, pid))
        self._thin()

    def _thin(self) -> None:
        kept = self._checkpoints
        while self._history.size - kept[0].size > ROOM:
            self._drop(0)
        self._history.forget(kept[0].position.entry)
        while len(kept) > _MOST_CHECKPOINTS:
            ages = [self.worked - each.worked + INTERVAL_S for each in kept]
            self._drop(min(range(1, len(kept) - 1), key=lambda at: ages[at - 1] / ages[at + 1]))
        self._ended = [pid for pid in self._ended if not _is_reaped(pid)]

    def _drop(self, index: int) -> None:
        dropped = self._checkpoints.pop(index)
        dropped.link.close()
        self._ended += filter(None, [dropped.pid])

    def stepped_from(self, focus: Focus) -> None:
        """So that a step back restores just what was shown, although other warps may move before this one does."""
        self._rests.setdefault(focus, []).append(self._order // 2 if self._visitor else self._controls.native.tick)

    def ask(self, question: Question) -> Answer:
        assert self._visitor
        try:
            self._visitor.send(question)
            return Answer(*self._visitor.recv())
        except (EOFError, OSError) as error:
            return Answer(failure(error))

    def go_back(self, plan: Plan, aim: Aim, seal: Seal) -> Stop:
        """`seal` is the present's. Raises UsageError, and stays where it is, if it cannot."""
        self.is_due()
        origin = self._order if self._visitor else 2 * seal.tick
        found = self._search(plan, aim, origin, seal)
        if not found and (aim.focus or not self._checkpoints):
            raise UsageError(
                "No more reverse-execution history" + " for this thread." * bool(aim.focus) + "." * (not aim.focus)
            )
        found = found or _Found(2 * self._checkpoints[0].position.tick, "beginning")
        tick = (found.order + 1) // 2
        visitor = self._errand(self._near(tick), Visit(plan, aim, tick, found.reason, found.written, seal.tick))
        with _closed_on_error(visitor):
            paused, _ = self._hear(visitor)
        self._leave()
        self._visitor, self._order = visitor, found.order
        stop: Stop = paused.stop
        return stop

    def go_on(self, plan: Plan, aim: Aim) -> Stop | Aim:
        """Gives the aim if it comes to the present without a stop. That is also where it is after an error."""
        assert self._visitor
        try:
            self._visitor.send((plan, aim))
            message = self._hear(self._visitor)
        except BaseException:
            self._leave()
            raise
        if isinstance(message, Arrived):
            self._leave()
            return message.aim
        stop: Stop = message[0].stop
        self._order = 2 * message[1] - any(each.writer is None for each in stop.changes)
        return stop

    def _leave(self) -> None:
        if self._visitor:
            self._visitor.close()
        self._visitor = None

    def _search(self, plan: Plan, aim: Aim, origin: int, seal: Seal) -> _Found | None:
        until, run, line = (origin + 1) // 2, None, None
        for checkpoint in reversed(self._checkpoints):
            if checkpoint.position.tick >= until:
                continue
            with self._errand(
                checkpoint, Scan(plan, aim, until, origin, seal if until == seal.tick else None)
            ) as scout:
                notes: Notes = self._hear(scout)
            until = checkpoint.position.tick
            if run and notes.runs and notes.run != line:
                break
            found = [_Found(notes.written.order, "watchpoint", notes.written)] if notes.written else []
            found += [_Found(2 * notes.broke_at, "breakpoint")] * (notes.broke_at >= 0)
            if notes.runs and aim.focus:
                rests = (
                    each for each in self._rests.get(aim.focus, ()) if notes.run_rested_from <= each <= notes.run_at
                )
                run, line = _Found(2 * max(rests, default=notes.run_at), "step"), notes.run
                found = [each for each in found if each.order >= 2 * notes.run_at]
            elif run:
                found = []
            if found:
                return max(found, key=lambda each: each.order)
            # The first statement that a scan sees may be in the middle of its line.
            if aim.focus and (notes.runs > 1 or notes.was_born):
                break
        return run

    def _near(self, tick: int) -> _Checkpoint:
        """The latest before that tick. If that is far, a nearer one is left for the steps back that are to come."""
        kept = self._checkpoints
        index = max(at for at, each in enumerate(kept) if each.position.tick <= tick)
        start = kept[index]
        end = (
            (kept[index + 1].position.tick, kept[index + 1].worked)
            if index + 1 < len(kept)
            else (self._controls.native.tick, self.worked)
        )
        pace = (end[1] - start.worked) / max(end[0] - start.position.tick, 1)
        if (tick - start.position.tick) * pace < 3 * INTERVAL_S:
            return start
        link = self._errand(start, Skip(tick - round(INTERVAL_S / pace), tick))
        with _closed_on_error(link):
            position = self._hear(link)
        if not position:
            link.close()
            return start
        kept.insert(
            index + 1,
            made := _Checkpoint(
                position, start.worked + (position.tick - start.position.tick) * pace, start.size, link
            ),
        )
        extras = [at for at, each in enumerate(kept) if not each.pid and each is not made]
        if len(extras) > 2:
            self._drop(extras[-1])
        return made

    def _errand(self, checkpoint: _Checkpoint, errand: Skip | Scan | Visit) -> Connection:
        ours, theirs = Pipe()
        with theirs:
            checkpoint.link.send(errand)
            send_handle(checkpoint.link, theirs.fileno(), 0)
        return ours

    def _hear(self, copy: Connection) -> Any:
        history = self._history
        while True:
            if self._link in wait([self._link, copy]):
                self._link.recv()
                raise UsageError("Interrupted.")
            message = copy.recv()
            if isinstance(message, Diverged):
                raise UsageError(_NOT_REPEATED)
            if isinstance(message, Exception):
                raise message
            if not isinstance(message, More):
                return message
            copy.send(history.entries[(start := message.entry - history.first) : start + _BATCH])


@contextlib.contextmanager
def _closed_on_error(link: Connection) -> Iterator[None]:
    try:
        yield
    except BaseException:
        link.close()
        raise


def _is_reaped(pid: int) -> bool:
    try:
        return os.waitpid(pid, os.WNOHANG)[0] != 0
    except ChildProcessError:
        return True
