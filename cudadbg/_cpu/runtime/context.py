"""Everything that the runtime knows about one program, and the order of its streams."""

from __future__ import annotations

import copy
import dataclasses
import itertools
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NoReturn, TypeVar

from cudadbg._cpu import messages
from cudadbg._cpu.codes import Code, CudaFailure
from cudadbg._cpu.memory import Memory
from cudadbg._cpu.runtime.device import Device, Operation, Task
from cudadbg._cpu.runtime.graph import Capture, Node
from cudadbg._cpu.runtime.modules import Modules
from cudadbg._cpu.runtime.printing import Printer
from cudadbg._cpu.tools.checks.checker import Checker
from cudadbg._target.checks import Checkup
from cudadbg._target.worker import Launch, LaunchCount

LEGACY_STREAM, PER_THREAD_STREAM = 1, 2
RELAXED_CAPTURE = 2
# A GPU's queue holds about a thousand launches. This one is deeper, so it blocks no program that a GPU would not.
_QUEUE_DEPTH = 2048
_MAX_DISTINCT_LAUNCHES = 300

T = TypeVar("T")


class Refusal(Exception):
    """The program asked for something that the CPU device does not model. The message names it."""


@dataclass(eq=False)
class Stream:
    handle: int
    blocking: bool = True  # whether it takes turns with the legacy stream
    priority: int = 0
    queue: deque[Task] = field(default_factory=deque)
    capture: Capture | None = None
    frontier: list[Node] = field(default_factory=list)  # what the next captured node comes after

    def last(self) -> list[Task]:
        while self.queue and self.queue[0].finished is not None:
            self.queue.popleft()
        return [self.queue[-1]] if self.queue else []


class Context:
    def __init__(
        self,
        job: messages.Job,
        device: Device,
        printer: Printer,
        send: Callable[[object], None],
        stack: Callable[[], tuple[int, ...]],
    ) -> None:
        self.job, self.card, self.device, self.printer, self.send = job, job.card, device, printer, send
        self.executor, self.stack = device.executor, stack
        self.memory = Memory(self.executor, self.card)
        self.modules = Modules(job.program.modules, self.executor, self.card)
        self.registered: dict[int, int] = {}  # the flags of cudaHostRegister, by address
        self.host_flags: dict[int, int] = {}
        self.textures: set[int] = set()
        self.settings: dict[object, int] = {}  # what the program sets and reads back, but which changes nothing here
        self.last_errors: dict[int, int] = {}
        self.capture_modes: dict[int, int] = {}
        self.capturing: list[Stream] = []
        self.legacy = Stream(0)
        self._checkup = Checkup()
        self.own_threads: set[int] = set()
        self.in_call: dict[int, str] = {}
        self._objects: dict[int, object] = {}
        self._handles = itertools.count(0x10000, 0x10)
        self._per_thread: dict[int, Stream] = {}
        self._busy_blocking: dict[Stream, None] = {}
        self._launches: dict[tuple[object, ...], list[int]] = {}  # place and count
        self._changed: dict[tuple[object, ...], Launch] = {}

    def keep(self, thing: object) -> int:
        handle = next(self._handles)
        self._objects[handle] = thing
        return handle

    def find(self, handle: int, kind: type[T], code: Code = Code.InvalidResourceHandle) -> T:
        thing = self._objects.get(handle)
        if not isinstance(thing, kind):
            raise CudaFailure(code, f"the {kind.__name__.lower()} was never created, or has been destroyed")
        return thing

    def all(self, kind: type[T]) -> list[T]:
        return [thing for thing in self._objects.values() if isinstance(thing, kind)]

    def drop(self, handle: int) -> None:
        self._objects.pop(handle, None)

    def stream(self, handle: int, thread: int) -> Stream:
        if handle in (0, LEGACY_STREAM):
            return self.legacy
        if handle != PER_THREAD_STREAM:
            return self.find(handle, Stream)
        if thread not in self._per_thread:
            self._per_thread[thread] = Stream(next(self._handles))
        return self._per_thread[thread]

    def ahead_of(self, stream: Stream) -> list[Task]:
        """What must finish before the stream's next operation begins."""
        if stream is not self.legacy:
            return stream.last() + (self.legacy.last() if stream.blocking else [])
        for other in self.capturing:
            if other.blocking and other.capture:
                other.capture.invalid = True
                raise CudaFailure(Code.StreamCaptureImplicit, "the default stream was used during a capture")
        self._busy_blocking = {other: None for other in self._busy_blocking if other.last()}
        return stream.last() + [other.queue[-1] for other in self._busy_blocking]

    def append(self, stream: Stream, task: Task) -> None:
        if task.finished is None:
            stream.queue.append(task)
            if stream.blocking and stream is not self.legacy:
                self._busy_blocking[stream] = None

    def count(self, launch: Launch) -> None:
        key = (launch.kernel, launch.grid, launch.block, launch.cluster, launch.shared_bytes, launch.cooperative)
        if key in self._launches:
            self._launches[key][1] += 1
            self._changed[key] = launch
        elif len(self._launches) < _MAX_DISTINCT_LAUNCHES:
            self._launches[key] = [len(self._launches), 1]
            self._changed[key] = launch
            self.send_counts()

    def send_counts(self) -> None:
        counts = [
            (self._launches[key][0], LaunchCount(dataclasses.replace(launch, parameters=None), self._launches[key][1]))
            for key, launch in self._changed.items()
        ]
        if counts:
            self._changed.clear()
            self.send(messages.Launched(counts))

    def send_checkup(self) -> None:
        if isinstance(tool := self.executor.tool, Checker) and (checkup := tool.checkup()) != self._checkup:
            self._checkup = copy.deepcopy(checkup)
            self.send(checkup)

    def reset(self) -> None:
        for address in list(self.memory.owned):
            self.memory.free(address)
        while self.registered:
            self.executor.unregister(self.registered.popitem()[0])
        for things in (self._objects, self.settings, self.host_flags, self.capturing):
            things.clear()
        self.modules.reset()


class Call:
    """One call by one of the program's threads. The device's lock is held, except inside `wait`."""

    __slots__ = ("context", "kernel", "name", "per_thread_stream", "thread")

    def __init__(self, context: Context, name: str, thread: int, per_thread_stream: bool) -> None:
        self.context, self.name, self.thread, self.per_thread_stream = context, name, thread, per_thread_stream
        self.kernel: str | None = None  # the one that it launches

    def stream(self, handle: int) -> Stream:
        return self.context.stream(PER_THREAD_STREAM if self.per_thread_stream and not handle else handle, self.thread)

    def enqueue(self, stream: Stream, operation: Operation, also_after: Sequence[Task] = ()) -> Task | None:
        """Returns None if the stream is being captured."""
        context = self.context
        if stream.capture:
            self.capture(stream, operation)
            return None
        self.make_room(stream)
        if operation.launch:
            context.count(operation.launch)
        task = context.device.submit(operation, stream.handle, [*context.ahead_of(stream), *also_after])
        context.append(stream, task)
        return task

    def capture(self, stream: Stream, operation: Operation) -> Node:
        assert stream.capture
        if stream.capture.invalid:
            raise CudaFailure(Code.StreamCaptureInvalidated, "an earlier call spoiled the capture")
        stream.frontier = [stream.capture.graph.add(operation, stream.frontier)]
        return stream.frontier[0]

    def make_room(self, stream: Stream) -> None:
        if len(stream.queue) >= _QUEUE_DEPTH and stream.last() and len(stream.queue) >= _QUEUE_DEPTH:
            oldest = stream.queue[0]
            # Waking for each free place would be slow, so first give the device a while to make many.
            self.context.device.wait(self.thread, self.name, [stream.queue[_QUEUE_DEPTH // 2]], patience=0.2)
            self.context.device.wait(self.thread, self.name, [oldest])
            self.raise_any_fault()

    def wait(self, tasks: Sequence[Task]) -> None:
        if tasks:
            self.context.device.wait(self.thread, self.name, tasks)
        self.context.printer.flush()
        self.raise_any_fault()

    def wait_for_device(self) -> None:
        self.wait(list(self.context.device.pending.values()))

    def raise_any_fault(self) -> None:
        if fault := self.context.executor.fault:
            raise CudaFailure(FAULT_CODES[fault.kind])

    def forbid_during_capture(self) -> None:
        """For calls that are not part of any stream, and so cannot be replayed."""
        own_mode = self.context.capture_modes.get(self.thread, 0)
        for stream in self.context.capturing:
            capture = stream.capture
            assert capture
            if RELAXED_CAPTURE not in (own_mode, capture.mode) and (
                capture.thread == self.thread or own_mode == capture.mode == 0
            ):
                spoil(capture)


FAULT_CODES = {
    "illegal-address": Code.IllegalAddress,
    "misaligned-address": Code.MisalignedAddress,
    "assert": Code.Assert,
    "trap": Code.LaunchFailure,
}


def spoil(capture: Capture, code: Code = Code.StreamCaptureUnsupported) -> NoReturn:
    capture.invalid = True
    raise CudaFailure(code, "that is not allowed while a stream is being captured")
