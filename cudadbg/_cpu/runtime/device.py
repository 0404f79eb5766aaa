"""The work that a program has queued, and the device that gets through it.

Copies and events happen as soon as their turn comes. Kernels run only inside `advance`, which the watchdog paces.
"""

from __future__ import annotations

import contextlib
import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Literal

from cudadbg._cpu.runtime.call_log import CallLog
from cudadbg._cpu.runtime.overlap import Overlap
from cudadbg._target.history import HostCall
from cudadbg._target.worker import Fault, Launch

if TYPE_CHECKING:
    from cudadbg._cpu.executor import Executor, RunningLaunch
    from cudadbg._cpu.functions import Function

_SLICE_S = 0.002  # of the device's time, between chances for the host to make a call
_FIRST_GRACE_S = 0.1


@dataclass(slots=True)
class Operation:
    """A step in a stream or a graph. A "marker" takes no time and writes nothing that a kernel could see."""

    kind: Literal["kernel", "copy", "host-function", "marker"]
    call: str
    action: Callable[[], object] | None = None
    function: Function | None = None
    launch: Launch | None = None
    writes: tuple[int, int] | None = None
    logged: HostCall | None = None
    accesses: Callable[[], Iterable[tuple[int, int, bool]]] | None = None  # of a copy: address, size, whether written


class Task:
    __slots__ = ("after", "blockers", "finished", "followers", "id", "operation", "started", "stream")

    def __init__(self, number: int, operation: Operation, stream: int, after: Iterable[Task]) -> None:
        self.id, self.operation, self.stream = number, operation, stream
        self.after = [task for task in after if task.finished is None]
        self.blockers = len(self.after)
        self.followers: list[Task] = []
        self.started: float | None = None  # real time, less all the time that had been spent compiling
        self.finished: float | None = None  # the device's time


class FairLock:
    """A thread that lets go cannot take it again ahead of one that waits."""

    def __init__(self) -> None:
        self._turnstile, self._lock = threading.Lock(), threading.Lock()

    def __enter__(self) -> None:
        with self._turnstile:
            self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()


class Device:
    """Hold `lock` for every method but `advance` and `run_host_functions`."""

    def __init__(
        self, executor: Executor, on_fault: Callable[[Fault, tuple[int, ...]], None], overlap: Overlap | None = None
    ) -> None:
        self.executor, self.overlap = executor, overlap
        self.lock, self.log = FairLock(), CallLog()
        self.pending: dict[int, Task] = {}
        self.waits: dict[int, Task] = {}  # the marker that each blocked host thread waits for
        self.host_function_thread = self.calling_back = 0  # the latter is set while that thread runs the program's code
        self._on_fault = on_fault
        self._numbers = itertools.count(1)
        self._ready: list[Task] = []  # kernels
        self._running: dict[RunningLaunch, Task] = {}
        self._host_functions: SimpleQueue[Task] = SimpleQueue()
        self._doorbell: SimpleQueue[None] = SimpleQueue()
        self._idle_since = self._held_since = time.monotonic()
        self._grace = _FIRST_GRACE_S
        self._wanted = False
        self._changed_at = 0.0
        self.holds_host = False  # after a fault, for a debugger

    def submit(self, operation: Operation, stream: int, after: Iterable[Task]) -> Task:
        task = Task(next(self._numbers), operation, stream, after)
        self.pending[task.id] = task
        if self.overlap:
            self.overlap.submitted(task, self.pending.values())
        if operation.logged:
            self.log.add(replace(operation.logged, order=task.id))
        for earlier in task.after:
            earlier.followers.append(task)
        if not task.blockers and self._begin(task):
            self._finish(task)
        return task

    def wait(self, thread: int, call: str, tasks: Iterable[Task], patience: float = -1) -> None:
        """Blocks a host thread, with `lock` let go, until the tasks finish or a kernel faults."""
        gate = threading.Lock()
        gate.acquire()
        marker = self.submit(Operation("marker", call, gate.release), 0, tasks)
        self.hurry()
        if marker.finished is not None or self.executor.fault:
            return
        if patience < 0:
            self.waits[thread] = marker
        self.lock.__exit__()
        gate.acquire(timeout=patience)
        self.lock.__enter__()
        self.waits.pop(thread, None)

    def fail(self, fault: Fault, stack: tuple[int, ...] = ()) -> None:
        """`stack` is that of the host's call, for work that has no lines of its own."""
        self.executor.fault = fault
        self._on_fault(fault, stack)
        for marker in () if self.holds_host else self.waits.values():
            if marker.finished is None and marker.operation.action:
                marker.operation.action()
                marker.operation.action = None

    def blocks_done(self, task: Task) -> int | None:
        grid = next((each.grid for each, own in self._running.items() if own is task), None)
        if grid is None:
            return 0 if task in self._ready else None
        return None if grid.first else grid.started * grid.cluster_blocks

    def guard_mapped_memory(self) -> None:
        """Until the kernels that the host has just launched begin."""
        if self.overlap and self._ready and not self._running and not self.waits:
            self.overlap.guard(self._ready)

    def busy_for(self) -> float:
        """On the device's clock, since a launch last began or ended."""
        return self.executor.now() - self._changed_at if self._running else 0.0

    def hurry(self) -> None:
        """The host has shown that it wants results."""
        if not self._wanted and self._ready:
            self._wanted = True
            self.ring()

    def ring(self) -> None:
        """Wakes `advance` if the device is idle."""
        if self._doorbell.empty():
            self._doorbell.put(None)

    def now(self) -> float:
        """The device's clock, which follows real time while there is no kernel to run."""
        real = time.monotonic()
        if not self._running and not self._ready:
            self.executor.advance(real - self._idle_since)
        self._idle_since = real
        return self.executor.now()

    def advance(self, seconds: float, interrupted: Callable[[], bool]) -> None:
        """Runs kernels until they have been at work for `seconds` without a break, on the device's clock.

        Otherwise it returns after that long in real time, but only between kernels. So each launch is seen at the same
        points of its life on every run.
        """
        real_end = time.monotonic() + seconds
        end = self.executor.now() + seconds
        for turn in itertools.count():
            with self.lock:
                if self.executor.fault:
                    return
                pause = 0.0
                if not self._running:
                    if turn and time.monotonic() >= real_end:
                        return
                    pause = self._hold()
                    end = self.executor.now() + seconds
                if not pause:
                    self._run(min(_SLICE_S, end - self.executor.now()))
                    # Changing threads after every short kernel would cost more than the kernels do.
                    turn_ends = min(real_end, time.monotonic() + _SLICE_S)
                    while self._can_go_straight_on() and time.monotonic() < turn_ends:
                        end = self.executor.now() + seconds
                        self._run(min(_SLICE_S, seconds))
                    if self._running and self.executor.now() >= end:
                        return
            if pause:
                with contextlib.suppress(Empty):
                    self._doorbell.get(timeout=max(0, min(pause, real_end - time.monotonic())))
            elif self._running and self.executor.stalled:
                time.sleep(_SLICE_S)
            if interrupted():
                return

    def run_host_functions(self, before_each: Callable[[], None]) -> None:
        self.host_function_thread = threading.get_native_id()
        while True:
            task = self._host_functions.get()
            with self.lock:
                before_each()
                self.calling_back = self.host_function_thread
            assert task.operation.action
            task.operation.action()
            with self.lock:
                self.calling_back = 0
                self._finish(task)

    def _can_go_straight_on(self) -> bool:
        return bool(self._ready) and not self._running and not self.executor.fault

    def _hold(self) -> float:
        """How long an idle device should wait before it starts anything.

        Left alone, the host queues all that it means to before it asks for a result. Waiting for that makes kernels
        overlap in the same way on every run. A host that does other things meanwhile gets less and less grace.
        """
        if not self._ready:
            self._wanted = False
            return _FIRST_GRACE_S
        if self._wanted or self.waits:
            return 0.0
        if (left := self._held_since + self._grace - time.monotonic()) > 0:
            return left
        self._grace /= 2
        self._wanted = True
        return 0.0

    def _run(self, seconds: float) -> None:
        executor = self.executor
        if self.overlap:
            self.overlap.lift_guard()
        for task in self._ready:
            function, launch = task.operation.function, task.operation.launch
            assert function and launch
            if self.overlap:
                self.overlap.starting(task)
            self._running[
                executor.start(function.kernel, launch, registers=function.registers, barriers=function.barriers)
            ] = task
            task.started = time.monotonic() - executor.compile_seconds
        began, had_ready = executor.now(), bool(self._ready)
        self._ready.clear()
        finished = executor.run(seconds)
        if finished or had_ready:
            self._changed_at = executor.now() if finished else began
        if executor.fault:
            self.fail(executor.fault)
            return
        self._idle_since = time.monotonic()
        for running in finished:
            self._finish(self._running.pop(running))
        if self.overlap and not self._running and not self._ready:
            self.overlap.settled()
        if not self._running and not self._ready:
            self._wanted = False

    def _begin(self, task: Task) -> bool:
        """Returns whether it is already over."""
        operation = task.operation
        if operation.kind == "kernel":
            if not self._ready:
                self._held_since = time.monotonic()
                self.now()
                if not self._running and self._grace < _FIRST_GRACE_S / 8:
                    self.ring()
            self._ready.append(task)
            if self.waits:
                self.ring()
            return False
        if operation.kind == "host-function":
            self._host_functions.put(task)
            return False
        if operation.kind == "copy" and self.executor.fault:
            return False
        if self.overlap and operation.kind == "copy":
            self.overlap.copying(task)
        if operation.action:
            operation.action()
        return operation.kind == "marker" or not self.executor.fault

    def _finish(self, first: Task) -> None:
        over = deque([first])
        while over:
            task = over.popleft()
            task.finished = self.now()
            del self.pending[task.id]
            for follower in task.followers:
                follower.blockers -= 1
                if not follower.blockers and self._begin(follower):
                    over.append(follower)
            task.after, task.followers = [], []
