"""A run under the debugger.

The watchdog follows it as any other, but on a thread of its own, which waits out each stop. So a notebook's cell can
end at a stop. That thread does all the talking to the worker, and the caller hears of it through a queue.
"""

from __future__ import annotations

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, cast

from cudadbg._errors import CudadbgError
from cudadbg._options import Options
from cudadbg._process.child import Child, OnOutput, Stream
from cudadbg._report.model import Record, Status
from cudadbg._session.debuggees import Debuggee, OnPause
from cudadbg._session.run import watch
from cudadbg._session.watcher import Overdue
from cudadbg._target.debugging import CANCEL, GO, Answer, Leaving, Paused, Plan, Question, Stop
from cudadbg._target.worker import Ending, Worker

_POLL_S = 0.05
_QUEUED = 64
_PATIENCE_S = 30.0


class Output(NamedTuple):
    stream: Stream
    text: str


class Over(NamedTuple):
    """The worker is gone."""

    ending: Ending | None = None  # if the watchdog had given its record before


Event = Stop | Leaving | Output | Status | Record | Ending | Over
Start = Callable[[OnPause, OnOutput], Debuggee]


class _Killed(BaseException):
    pass


class Inferior:
    def __init__(self, start: Start, options: Options) -> None:
        self._start, self._options = start, options
        self._events: queue.Queue[Event | Answer | BaseException] = queue.Queue(_QUEUED)
        self._orders: queue.SimpleQueue[Plan | Question | None] = queue.SimpleQueue()
        self._wants_halt = self._is_killed = self._has_deadline = False
        self._resumed_at, self._ran_for = time.monotonic(), 0.0
        self._asked = 0  # questions that have no answer yet
        self._thread = threading.Thread(target=self._live, name="cudadbg debugger", daemon=True)
        self._thread.start()

    def resume(self, plan: Plan) -> None:
        self._wants_halt = False
        self._orders.put(plan)

    def interrupt(self) -> None:
        self._wants_halt = True

    def event(self) -> Event | None:
        """None if there is none for a moment."""
        try:
            found = self._events.get(timeout=_POLL_S)
        except queue.Empty:
            return None
        if isinstance(found, BaseException):
            raise found
        self._asked -= isinstance(found, Answer)
        return None if isinstance(found, Answer) else found

    def ask(self, on_output: OnOutput, method: str, *arguments: object) -> Any:
        """While it is stopped."""
        self._orders.put(Question(method, arguments))
        self._asked += 1
        while True:
            found = self._events.get()
            self._asked -= isinstance(found, Answer)
            if isinstance(found, Output):
                on_output(*found)
            elif isinstance(found, Over | BaseException):
                raise found if isinstance(found, BaseException) else WorkerGone
            elif isinstance(found, Answer) and not self._asked:  # an interrupt may have left earlier ones
                if isinstance(found.value, Exception):
                    raise found.value
                return found.value

    def kill(self) -> None:
        self._is_killed = True
        self._orders.put(None)
        self._thread.join(_PATIENCE_S)

    # The rest runs on the thread.

    def _live(self) -> None:
        ending = None
        with contextlib.suppress(_Killed):
            try:
                self._debuggee = self._start(self._paused, lambda *output: self._tell(Output(*output)))
                with contextlib.closing(self._debuggee):
                    self._debuggee.before_wait, self._has_deadline = self._before_wait, True
                    ending = self._follow(cast(Worker, self._debuggee))
            except Exception as error:
                self._tell(WorkerGone() if isinstance(error, EOFError | ConnectionError) else error)
            self._tell(Over(ending))

    def _follow(self, worker: Worker) -> Ending | None:
        record = watch(worker, timeout=None, schedule=self._options.schedule, on_status=self._tell_status)
        self._has_deadline = False
        self._tell(record)
        if record.verdict == "finished" or (record.cause and record.cause.kind == "host-crash"):
            return None
        # It cannot be watched a second time. A hang is for ever, so it is stopped again soon. A limit begins anew.
        self._wants_halt = True
        while True:
            ending = worker.wait(_POLL_S)
            if ending and (not ending.fault or ending.fault.kind == "host-crash" or ending.exit_code is not None):
                return ending
            if ending and record.verdict != "fault":
                self._tell(ending)
            if ending and not self._debuggee.halt():
                return ending
            allowed = 4 * _POLL_S if record.verdict == "hung" else self._options.time_limit or self._options.timeout
            self._wants_halt |= bool(allowed and time.monotonic() > self._resumed_at + allowed)

    def _before_wait(self) -> None:
        if self._is_killed:
            raise _Killed
        if self._wants_halt:
            self._debuggee.halt()
        for overdue in self._overdue() if self._has_deadline else ():
            self._has_deadline = False
            raise overdue

    def _overdue(self) -> Iterator[Overdue]:
        """Time at a stop does not count."""
        now, timeout, limit = time.monotonic(), self._options.timeout, self._options.time_limit
        if limit and (ran_for := self._ran_for + now - self._resumed_at) > limit:
            yield Overdue(None, ran_for)
        host = cast(Worker, self._debuggee).host() if timeout else None
        for work in host.pending if host and timeout else ():
            if (
                work.kind == "kernel"
                and work.started
                and (seconds := now - max(work.started, self._resumed_at)) > (timeout or 0)
            ):
                yield Overdue(work.launch, seconds)

    def _paused(self, stop: Stop, link: Connection, child: Child) -> None:
        self._ran_for += time.monotonic() - self._resumed_at
        try:
            self._relay(stop, link, child)
        except BaseException:
            child.kill()  # or the watchdog, on its way out, would wait for an answer from it
            raise
        self._resumed_at = time.monotonic()

    def _relay(self, stop: Stop, link: Connection, child: Child) -> None:
        message: object = Paused(stop)
        while not isinstance(message, Leaving):
            if isinstance(message, Exception):
                raise message
            child.poll()  # for what it printed first
            self._tell(message.stop if isinstance(message, Paused) else cast(Answer, message))
            if (order := self._orders.get()) is None:
                raise _Killed
            link.send(order)
            message = self._reply(link, child, is_cancellable=isinstance(order, Plan))
        self._tell(message)
        link.send(GO)

    def _reply(self, link: Connection, child: Child, *, is_cancellable: bool) -> object:
        while not link.poll():
            if child.wait(_POLL_S, also=[link.fileno()]) is not None:
                raise WorkerGone
            if self._is_killed:
                raise _Killed
            if self._wants_halt and is_cancellable:
                is_cancellable = False
                link.send(CANCEL)
        return link.recv()

    def _tell_status(self, status: Status) -> None:
        if self._events.empty():
            self._tell(status)

    def _tell(self, event: Event | Answer | BaseException) -> None:
        while not self._is_killed:
            with contextlib.suppress(queue.Full):
                return self._events.put(event, timeout=_POLL_S)


class WorkerGone(CudadbgError):
    def __str__(self) -> str:
        return "The program has ended while it was stopped."
