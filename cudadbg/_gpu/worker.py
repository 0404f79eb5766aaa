"""Runs a whole program or a command on the GPU, under the observer, and presents it to the watchdog."""

from __future__ import annotations

import contextlib
import functools
import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cudadbg._artifacts import ProbedModule, Program
from cudadbg._build.native import build_native
from cudadbg._card import Card
from cudadbg._errors import SetupError
from cudadbg._gpu import faults, journal
from cudadbg._gpu.access import Access
from cudadbg._gpu.announcements import Announcements
from cudadbg._gpu.card import find_card
from cudadbg._gpu.dumping import SWEEPER, SWEEPER_PTX, Dumping
from cudadbg._gpu.host import Host
from cudadbg._gpu.journal import Event, Journal
from cudadbg._gpu.notes import NO_OUTSIDE_ACCESS, journal_notes
from cudadbg._options import Options
from cudadbg._probe import table
from cudadbg._process.child import Child, OnOutput, Stream
from cudadbg._process.interrupts import deferred_interrupts
from cudadbg._process.memory import shared_memory
from cudadbg._process.scratch import Scratch
from cudadbg._target.history import HostCall, Whereabouts
from cudadbg._target.host.crash import host_crash
from cudadbg._target.host.lines import HostLines
from cudadbg._target.host.outsiders import LIBRARY_SIGNALS
from cudadbg._target.host.stacks import Sampler, offsets_of
from cudadbg._target.worker import AFTER_FAULT_S, Allocation, Ending, Fault, HostState, HostThread, LaunchCount

_OBSERVER = Path(__file__).with_name("observer")
_STEP_S = 0.02
_CORE_DUMP_S = 60.0  # it grows with the threads that are resident
_FLUSH_S = 0.2


def start_program(program: Program, options: Options, on_output: OnOutput) -> GpuWorker:
    env = {"CUDADBG_ARGV0": program.name} if program.name else {}
    return GpuWorker([program.path, *options.args], options, on_output, env, program)


def start_command(
    command: Sequence[str], options: Options, on_output: OnOutput, *, env: Mapping[str, str] | None = None
) -> GpuWorker:
    """Watches any command that uses CUDA in its own process. `env` is added to its environment.

    It probes its own modules and tells of each with `announcements.announce_module`. However it then loads one, the
    observer points it at the table before its first launch.
    """
    return GpuWorker(command, options, on_output, env or {}, None)


def build_observer(card: Card) -> Path:
    sizes = [
        f"-DTABLE_BYTES={table.size_on(card)}",
        f'-DTABLE_SYMBOL="{table.SYMBOL}"',
        f"-DJOURNAL_BYTES={journal.SIZE}",
    ]
    flags = ["-fvisibility=hidden", *sizes, f'-DSWEEPER="{SWEEPER}"', f'-DSWEEPER_PTX="{SWEEPER_PTX}"']
    linking = ["-ldl", "-Xlinker", f"--version-script={_OBSERVER / 'exports.map'}"]
    return build_native("observer", [_OBSERVER / "observer.cpp"], flags=flags, libraries=linking, cuda_headers=True)


def _relay(on_output: OnOutput, dumping: Dumping, stream: Stream, text: str) -> None:
    if text := dumping.sift(text) if stream == "stderr" else text:
        on_output(stream, text)


class GpuWorker:
    def __init__(
        self,
        command: Sequence[str],
        options: Options,
        on_output: OnOutput,
        env: Mapping[str, str],
        program: Program | None,
    ) -> None:
        if (card := find_card()) is None:
            raise SetupError("No GPU was found. See `cudadbg doctor`.")
        self.card = card
        self._program, self._lines = program, HostLines(program.path if program else "")
        self._sampler = Sampler(self._lines)
        self._began = time.monotonic()
        self._ending: Ending | None = None
        self._final: tuple[Sequence[LaunchCount], Sequence[str]] | None = None
        observer = build_observer(card)
        with deferred_interrupts(), contextlib.ExitStack() as resources, contextlib.ExitStack() as descriptors:
            folder = resources.enter_context(Scratch())
            self._dumping = Dumping(folder)
            self._announced = Announcements(folder, program.modules if program else [])
            memory = shared_memory(journal.SIZE)
            descriptors.callback(os.close, memory)
            # By its descriptor, because LD_PRELOAD cannot hold a path with a space.
            library = f"/proc/{os.getpid()}/fd/{resources.enter_context(observer.open('rb')).fileno()}"
            self._journal = Journal(memory)
            self._journal.header["exact"] = options.timeout is not None
            self._access = Access(self._journal, table.size_on(card))
            resources.callback(self._access.close)
            preloaded = filter(None, [library, env.get("LD_PRELOAD", os.environ.get("LD_PRELOAD"))])
            environment = {
                # A program built with AddressSanitizer would refuse to start behind a preloaded library.
                "ASAN_OPTIONS": f"verify_asan_link_order=0:{os.environ.get('ASAN_OPTIONS', '')}",
                **env,
                **self._announced.environment,
                **self._dumping.environment,
                "LD_PRELOAD": ":".join(preloaded),
                "CUDADBG_JOURNAL": str(memory),
            }
            relay = functools.partial(_relay, on_output, self._dumping)
            child = Child(command, relay, env=environment, stdin=options.stdin, pass_fds=(memory,))
            self._child = resources.enter_context(child)
            self._host = Host(self._journal, child.pid)
            self._resources = resources.pop_all()

    def now(self) -> float:
        return time.monotonic() - self._began

    def wait(self, seconds: float) -> Ending | None:
        if self._ending is None and self._wait_until(self._something_happened, seconds):
            self._ending = self._find_ending()
        return self._ending

    def modules(self) -> Sequence[ProbedModule]:
        if not self._final and not self._program:
            self._announced.collect()
        return self._announced.modules

    def read_table(self, offset: int, size: int) -> NDArray[np.uint8] | None:
        return self._access.read_table(offset, size) if self._alive else None

    def write_table(self, offset: int, data: bytes) -> bool:
        return self._alive and self._access.write_table(offset, data)

    def runnable_lanes(self) -> None:
        return None

    def host(self) -> HostState | None:
        if not self._alive:
            return None
        self.modules()
        harmless = set() if self._program else LIBRARY_SIGNALS - self._announced.signals
        state = self._host.state(self._access.refresh(), harmless)
        # While a fault is being dumped everything stands still, just as in a hang.
        return None if self._ending is None and self._something_happened() else state

    def allocations(self) -> Sequence[Allocation]:
        return self._access.allocations()

    def read_memory(self, address: int, size: int) -> bytes | None:
        return self._access.read_memory(address, size) if self._alive else None

    def host_calls(self) -> Sequence[HostCall]:
        return self._journal.host_calls()

    def place_of(self, call: HostCall) -> Whereabouts:
        frames, name = self._lines.of(call.offsets)
        return Whereabouts(frames, name or call.call)

    def whereabouts(self, thread: HostThread) -> Whereabouts:
        if not self._program:  # an interpreter's stack has none of the user's lines
            return Whereabouts(call=thread.call)
        return self._sampler.locate(self._child.pid, self._journal["sample"], thread, self.allocations())

    def launches(self) -> Sequence[LaunchCount]:
        if self._final:
            return self._final[0]
        counters = self._journal.used("launches").copy()
        return [
            LaunchCount(self._journal.launch(each["shape"]), int(each["count"])) for each in counters if each["count"]
        ]

    def notes(self) -> Sequence[str]:
        if self._final:
            return self._final[1]
        lost = [NO_OUTSIDE_ACCESS] if self._access.refused else []
        return [*journal_notes(self._journal), *lost, *self._announced.notes]

    def end(self) -> None:
        if self._final:
            return
        with deferred_interrupts():
            with self._resources:
                self.modules()
                if self._child.poll() is None:
                    self._journal.post("flush")
                    self._wait_until(lambda: self._journal.take("flushed", 0.002), _FLUSH_S, step=0)
            self._final = self.launches(), self.notes()
            del self._journal, self._access, self._host  # a traceback can keep this worker, but not its shared memory

    @property
    def _alive(self) -> bool:
        return self._child.returncode is None

    def _wait_until(self, condition: Callable[[], bool], seconds: float, step: float = _STEP_S) -> bool:
        """Passes output on meanwhile. The program's end also counts."""
        deadline = time.monotonic() + seconds
        while not condition():
            if self._child.wait(max(0.0, min(step, deadline - time.monotonic()))) is not None:
                break
            if time.monotonic() >= deadline:
                return condition()
        return True

    def _something_happened(self) -> bool:
        return bool(self._journal.header["fault"] or Event.NO_TABLE in self._journal.events or self._dumping.announced)

    def _find_ending(self) -> Ending:
        header = self._journal.header
        if Event.NO_TABLE in self._journal.events:
            size = table.size_on(self.card)
            raise SetupError(f"The GPU lacks the {size / 1e6:.0f} MB of memory that the progress table needs.")
        if self._something_happened():
            header["dumping"] = self._dumping.announced
            self._wait_until(lambda: bool(header["fault"]), _CORE_DUMP_S)
            self._access.prepare_outside()
            fault = self._kernel_fault()
            self._wait_until(lambda: Event.EXITING in self._journal.events, AFTER_FAULT_S, step=0.005)
            return Ending(int(header["exit_status"]) if Event.EXITING in self._journal.events else None, fault)
        status = self._child.returncode
        assert status is not None
        return Ending(status) if status >= 0 else Ending(None, self._host_crash(-status))

    def _kernel_fault(self) -> Fault:
        running = [work.launch for work in self._host.pending() if work.launch]
        earlier = [*self._journal.latest_launches(), *(each.launch for each in self.launches())]
        code, dump = int(self._journal.header["fault"]), self._dumping.path(int(self._journal.header["owner"]))
        return faults.describe_fault(code, dump, running, earlier, self.modules())

    def _host_crash(self, number: int) -> Fault:
        crash = self._journal["crash"]
        if crash["signal"] != number:
            return host_crash(number)
        address, offsets = int(crash["address"]), offsets_of(crash["calls"])
        on_device = any(
            each.kind in ("device", "symbol") and 0 <= address - each.address < each.size for each in self.allocations()
        )
        return host_crash(number, address, int(crash["stack"]), on_device, self._lines.of(offsets)[0])
