"""Runs a whole program on the CPU device, in a process of its own, and presents it to the watchdog."""

from __future__ import annotations

import contextlib
import mmap
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudadbg._artifacts import ProbedModule, Program
from cudadbg._build.toolkit import find_toolkit
from cudadbg._card import Card
from cudadbg._cpu import last_words, messages, standby
from cudadbg._cpu.host_library import real_runtime, stand_ins
from cudadbg._options import Options
from cudadbg._probe import table
from cudadbg._process.child import OnOutput
from cudadbg._process.interrupts import deferred_interrupts
from cudadbg._report.values import Values
from cudadbg._target.checks import Checkup
from cudadbg._target.history import HostCall, Replay, ThreadId, Whereabouts, Word
from cudadbg._target.host.ignored_errors import ErrorJournal, launch_call
from cudadbg._target.host.lines import HostLines
from cudadbg._target.host.stacks import SAMPLE, Sampler
from cudadbg._target.worker import AFTER_FAULT_S, Allocation, Ending, Fault, HostState, HostThread, Launch, LaunchCount

_OVERRUN_S = 1.0  # how long a `wait` may run over, in real time, before it is left to go on in the background
_PATIENCE_S = 3.0
_REPLAY_S = 20.0
_MAX_PLACES = 100


def start_program(program: Program, options: Options, card: Card, on_output: OnOutput) -> CpuWorker:
    return CpuWorker(program, options, card, on_output)


def make_job(program: Program, options: Options, card: Card, *files: Any) -> messages.Job:
    toolkit = find_toolkit(card)
    version = 1000 * toolkit.version[0] + 10 * toolkit.version[1]
    return messages.Job(program, options, card, stand_ins(program.path), real_runtime(toolkit), version, *files)


class CpuWorker:
    def __init__(self, program: Program, options: Options, card: Card, on_output: OnOutput) -> None:
        self.card = card
        self._program = program
        self._journal, self._lines = ErrorJournal(), HostLines(program.path)
        self._sampler = Sampler(self._lines)
        self._notes: list[str] = []
        self._checkup = Checkup()
        self._launches: dict[int, LaunchCount] = {}
        self._places: dict[tuple[int, ...], str | None] = {}
        self._fault: Fault | None = None
        self._error: Exception | None = None
        self._exit_code: int | None = None
        self._ending: Ending | None = None
        self._time = 0.0
        self._asked = 0
        self._reply = messages.Reply(0, None)
        self._running = 0  # the number of a `wait` that has not been answered
        self._overran = False
        with contextlib.ExitStack() as resources:
            self._start(resources, options, on_output)
            self._resources = resources.pop_all()

    def _start(self, resources: contextlib.ExitStack, options: Options, on_output: OnOutput) -> None:
        process = resources.enter_context(contextlib.closing(standby.take(options.stdin)))
        files, self._child, process.child.on_output = process.files, process.child, on_output
        for file, size in zip(files, (table.size_on(self.card), mmap.PAGESIZE, SAMPLE.itemsize), strict=True):
            os.ftruncate(file, size)
        self._table, self._last_words = (resources.enter_context(mmap.mmap(file, 0)) for file in files[:2])
        self._sample = np.frombuffer(mmap.mmap(files[2], 0), SAMPLE, 1).reshape(())
        resources.callback(setattr, self, "_sample", np.zeros((), SAMPLE))  # the last view of it unmaps it
        self._link = resources.enter_context(Connection(process.link.detach()))
        resources.callback(self._child.kill)  # before its link closes
        self._send(self._job(options, files))

    def _job(self, options: Options, files: list[int]) -> messages.Job:
        return make_job(self._program, options, self.card, *files)

    def now(self) -> float:
        return self._time

    def wait(self, seconds: float) -> Ending | None:
        if self._ending is None:
            if not self._running:
                with deferred_interrupts():
                    self._running = self._request("wait", seconds)
            self._overran = False
            self._listen(seconds + _OVERRUN_S, lambda: not self._running)
            self._overran = bool(self._running)
            self._ending = self._find_ending()
        return self._ending

    def modules(self) -> Sequence[ProbedModule]:
        return self._program.modules

    def read_table(self, offset: int, size: int) -> NDArray[np.uint8] | None:
        return np.frombuffer(self._table, np.uint8)[offset : offset + size].copy() if self._stands_still() else None

    def write_table(self, offset: int, data: bytes) -> bool:
        if still := self._stands_still():
            self._table[offset : offset + len(data)] = data
        return still

    def runnable_lanes(self) -> NDArray[np.bool_] | None:
        packed = self._ask("runnable_lanes")
        return None if packed is None else np.unpackbits(np.frombuffer(packed, np.uint8)).view(np.bool_)

    def host(self) -> HostState | None:
        state: HostState | None = self._ask("host")
        return state

    def allocations(self) -> Sequence[Allocation]:
        return self._ask("allocations") or []

    def read_memory(self, address: int, size: int) -> bytes | None:
        data: bytes | None = self._ask("read_memory", address, size)
        return data

    def host_calls(self) -> Sequence[HostCall]:
        return self._ask("host_calls") or []

    def place_of(self, call: HostCall) -> Whereabouts:
        return Whereabouts(self._lines.of(call.offsets)[0], call.call)

    def whereabouts(self, thread: HostThread) -> Whereabouts:
        found = self._sampler.locate(self._child.pid, self._sample, thread, self.allocations())
        return replace(found, call=thread.call)

    def replay(
        self, launch: Launch, words: Sequence[Word], threads: Sequence[ThreadId], still_for: float
    ) -> Replay | None:
        found: Replay | None = self._ask("replay", launch, words, threads, still_for, patience=_REPLAY_S)
        return found

    def only_repeats(self) -> bool:
        return bool(self._ask("only_repeats", patience=_REPLAY_S))

    def values(self, launch: Launch, threads: Sequence[tuple[int, int, bool]]) -> Values | None:
        found: Values | None = self._ask("values", launch, threads, patience=_REPLAY_S)
        return found

    def launches(self) -> Sequence[LaunchCount]:
        return [self._launches[index] for index in sorted(self._launches)]

    def checkup(self) -> Checkup:
        return self._checkup

    def notes(self) -> Sequence[str]:
        return [*self._journal.notes(), *self._notes]

    def end(self) -> None:
        with self._resources:
            if self._child.returncode is None:
                self._overran = False
                self._ask("flush", patience=0.5)

    def _find_ending(self) -> Ending | None:
        if self._error is not None:
            self.end()
            raise self._error
        if self._fault is not None:
            self._listen(AFTER_FAULT_S, lambda: self._exit_code is not None and not self._running)
            return Ending(self._exit_code, self._fault)
        words = messages.LastWords.from_buffer_copy(self._last_words)
        frames = tuple(words.frames[: words.frame_count])
        if words.refused:
            self.end()
            raise last_words.refusal(words, self._place(frames))
        status = self._child.returncode
        if status is None or status >= 0:
            return None if status is None else Ending(status)
        return Ending(None, last_words.crash(-status, words, self._lines.of(frames)[0]))

    def _stands_still(self) -> bool:
        if self._running:
            self._ask("ping")
        return not self._running or self._child.returncode is not None

    def _ask(self, method: str, *arguments: object, patience: float = _PATIENCE_S) -> Any:
        # A request would cut the `wait` short. That suits one that was interrupted, but after one that is only slow
        # the run would no longer be repeatable.
        if (self._running and self._overran) or self._child.returncode is not None:
            return None
        number = self._request(method, *arguments)
        self._listen(patience, lambda: self._reply.number == number)
        return self._reply.value if self._reply.number == number else None

    def _request(self, method: str, *arguments: object) -> int:
        self._asked += 1
        self._send(messages.Request(self._asked, method, arguments))
        return self._asked

    def _send(self, message: object) -> None:
        with deferred_interrupts(), contextlib.suppress(OSError):  # a dead worker shows in `returncode`
            self._link.send(message)

    def _listen(self, seconds: float, done: Callable[[], bool]) -> None:
        """Takes messages and passes output on until `done`, the time is up, or the worker is gone."""
        deadline = time.monotonic() + seconds
        while not done() and self._error is None and (left := deadline - time.monotonic()) > 0:
            gone = self._child.wait(left, also=[] if self._link.closed else [self._link.fileno()]) is not None
            with deferred_interrupts():
                while (gone or time.monotonic() < deadline) and self._receive():
                    pass
            if gone:
                return

    def _receive(self) -> bool:
        try:
            if not self._link.poll():
                return False
            self._take(self._link.recv())
        except (EOFError, OSError):
            self._link.close()
        return not self._link.closed

    def _take(self, message: object) -> None:
        match message:
            case messages.Reply(number, float(now)) if number == self._running:
                self._running, self._time = 0, now
            case messages.Reply():
                self._reply = message
            case messages.Launched(counts):
                self._launches.update(counts)
            case messages.Failed(thread, call, code, error, detail, frames, kernel):
                call = launch_call(kernel) if kernel else call
                if place := self._place(frames, kernel):
                    call = f"{call} on {place}"
                self._journal.failed(thread, call, code, error, detail)
            case messages.Checked(thread, code):
                self._journal.checked(thread, code)
            case Checkup():
                self._checkup = message
            case messages.Note(text):
                self._notes.append(text)
            case messages.Faulted(fault, frames):
                self._fault = replace(fault, frames=self._lines.of(frames)[0]) if frames else fault
            case messages.Exiting(status):
                self._exit_code = status & 0xFF
            case Exception():
                self._error = self._error or message

    def _place(self, offsets: tuple[int, ...], kernel: str | None = None) -> str | None:
        """The innermost of the user's own lines, as "line 8" or "line 8 of grid.h"."""
        if offsets not in self._places and len(self._places) < _MAX_PLACES:
            sources = {path: file for module in self._program.modules for path, file in module.sources.items()}
            several = len(self._program.sources) > 1
            places = (
                f"line {line} of {sources[path].name}" if several else f"line {line}"
                for path, line in self._lines.of(offsets, kernel)[0]
                if path in sources
            )
            self._places[offsets] = next(places, None)
        return self._places.get(offsets)
