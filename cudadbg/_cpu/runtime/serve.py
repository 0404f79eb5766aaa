"""The process that runs a whole program: `main` on its first thread, and the device on another."""

from __future__ import annotations

import ctypes
import gc
import mmap
import os
import select
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from pathlib import PurePath
from typing import NoReturn

import numpy as np

from cudadbg._cpu import messages
from cudadbg._cpu.executor import Executor
from cudadbg._cpu.executor.crew import cores_for
from cudadbg._cpu.executor.jit import jit
from cudadbg._cpu.runtime import PROGRAM_ROOM
from cudadbg._cpu.runtime.context import Context
from cudadbg._cpu.runtime.device import Device
from cudadbg._cpu.runtime.dispatch import DISPATCH, Dispatcher
from cudadbg._cpu.runtime.host_state import host_state, is_host_held
from cudadbg._cpu.runtime.overlap import Overlap
from cudadbg._cpu.runtime.printing import Printer
from cudadbg._cpu.tools.checks.checker import Checker
from cudadbg._cpu.tools.replay import replay
from cudadbg._errors import CompileError, CudadbgError
from cudadbg._report.values import Values
from cudadbg._target.history import HostCall, Replay, ThreadId, Word
from cudadbg._target.worker import Allocation, Fault, HostState, Launch

_UNWATCHED_SLICE_S = 0.05  # as the watchdog's first, so that a seed gives the same run under it


class Link:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self.connection = Connection(descriptor)
        self._sending = threading.Lock()
        self._poller = select.poll()
        self._poller.register(descriptor, select.POLLIN)

    def has_request(self) -> bool:
        return bool(self._poller.poll(0))

    def send(self, message: object) -> None:
        with self._sending:
            self.connection.send(message)

    def give_up(self, error: BaseException) -> NoReturn:
        if not isinstance(error, CudadbgError):
            error = RuntimeError(f"cudadbg's CPU device failed:\n{''.join(traceback.format_exception(error))}")
        try:
            self.send(error)
        finally:
            os._exit(1)


class Server:
    """Answers the watchdog. Its public methods are the requests."""

    def __init__(self, link: Link, job: messages.Job) -> None:
        self._link, self._job = link, job
        self._native, *_ = (ctypes.CDLL(path, ctypes.RTLD_GLOBAL) for path in job.libraries)
        files = [each for each in (job.last_words_file, job.sample_file, job.table_file) if each is not None]
        self._shared = [mmap.mmap(file, 0) for file in files]
        for file in files:
            os.close(file)
        self._printer = Printer(lambda text: self._native.cudadbg_print(text, ctypes.c_size_t(len(text))))
        self._executor = Executor(
            job.card,
            schedule=job.options.schedule,
            seed=job.options.seed,
            on_print=self._printer.add,
            table_address=None if job.table_file is None else _address(self._shared[2]),
            cores=cores_for(job.options),
        )
        self._sources = {path: file for module in job.program.modules for path, file in module.sources.items()}
        overlap = None
        if job.plan:
            from cudadbg._cpu.tools.stepper.engine import Stepper

            self._stepper = Stepper(self._executor, link.connection, self._sources, self._flush_output)
            self._stepper.begin(job.plan)
        elif job.options.sanitize is not False:
            overlap = Overlap(
                Checker(self._executor, is_thorough=bool(job.options.sanitize)), self._executor, self._native
            )
        self._device = Device(self._executor, self._report_fault, overlap)
        self._device.holds_host = bool(job.plan)
        self._context = Context(job, self._device, self._printer, link.send, self._stack)
        self._executor.is_host_held = lambda: is_host_held(self._context)

    def warm_up(self) -> None:
        """Does now what each of many forks would do."""
        self._context.modules.compile_all()

    def run_unwatched(self, seed: int, seconds: float) -> NoReturn:
        """The process dies once the device has worked for that long with no launch ending."""

        def drive() -> None:
            self._native.cudadbg_own_thread()
            while not self._device.busy_for() > seconds:
                self._device.advance(_UNWATCHED_SLICE_S, lambda: False)
            os.kill(os.getpid(), signal.SIGKILL)

        self._executor.seed = seed
        self.run_program(drive)

    def run_program(self, drive: Callable[[], None] | None = None) -> NoReturn:
        self._start_thread(drive or self._serve)
        # The program's own code runs on this one, so a crash there is the program's.
        self._start_thread(lambda: self._device.run_host_functions(self._printer.flush))
        self._context.own_threads = set(map(int, os.listdir("/proc/self/task"))) - {threading.get_native_id()}
        gc.freeze()
        program = self._job.program
        words = [program.name or PurePath(program.sources[0].name).stem, *self._job.options.args]
        argv = (ctypes.c_char_p * (len(words) + 1))(*map(os.fsencode, words))
        dispatch = DISPATCH(Dispatcher(self._context, self._native, self._link.give_up))
        self._native.cudadbg_run.restype = ctypes.c_char_p
        PROGRAM_ROOM.close()
        last_words, sample = (ctypes.c_void_p(_address(each)) for each in self._shared[:2])
        reason = self._native.cudadbg_run(dispatch, last_words, sample, os.fsencode(program.path), len(words), argv)
        raise CompileError(f"The program does not link: {os.fsdecode(reason).removeprefix(f'{program.path}: ')}")

    def wait(self, seconds: float) -> float:
        self._device.advance(seconds, self._link.has_request)
        with self._device.lock:
            if self._device.waits:
                self._printer.flush()
            self._printer.flush_if_old()
            self._context.send_counts()
            self._context.send_checkup()
            return float(self._device.now())

    def ping(self) -> None:
        """Its answer shows that the device stands still."""

    def flush(self) -> None:
        with self._device.lock:
            self._flush_output()
            self._context.send_counts()
            self._context.send_checkup()

    def halt(self) -> None:
        with self._device.lock:
            self._stepper.halt()

    def read_table(self, offset: int, size: int) -> np.ndarray:
        return self._executor.read_table(offset, size)

    def write_table(self, offset: int, data: bytes) -> bool:
        self._executor.write_table(offset, data)
        return True

    def only_repeats(self) -> bool:
        from cudadbg._cpu.tools.stillness import only_repeats

        with self._device.lock:
            return only_repeats(self._executor)

    def values(self, launch: Launch, threads: Sequence[tuple[int, int, bool]]) -> Values | None:
        from cudadbg._cpu.tools.stepper.capture import capture

        with self._device.lock:
            return capture(self._executor, self._sources, launch, threads)

    def host(self) -> HostState:
        with self._device.lock:
            return host_state(self._context)

    def runnable_lanes(self) -> bytes:
        with self._device.lock:
            return np.packbits(self._executor.runnable_lanes()).tobytes()

    def allocations(self) -> Sequence[Allocation]:
        with self._device.lock:
            return self._executor.allocations()

    def read_memory(self, address: int, size: int) -> bytes | None:
        with self._device.lock:
            return self._executor.read_memory(address, size)

    def host_calls(self) -> Sequence[HostCall]:
        with self._device.lock:
            return self._device.log.calls()

    def replay(
        self, launch: Launch, words: Sequence[Word], threads: Sequence[ThreadId], still_for: float
    ) -> Replay | None:
        with self._device.lock:
            return replay(self._executor, launch, words, threads, still_for)

    def _flush_output(self) -> None:
        self._native.cudadbg_flush()
        self._printer.flush()

    def _stack(self) -> tuple[int, ...]:
        stack = (ctypes.c_uint64 * (1 + messages.MAX_FRAMES))()
        self._native.cudadbg_stack(stack)
        return tuple(stack[1 : 1 + stack[0]])

    def _serve(self) -> None:
        self._native.cudadbg_own_thread()
        while True:
            number, method, arguments = self._link.connection.recv()
            try:
                self._link.send(messages.Reply(number, getattr(self, method)(*arguments)))
            except CudadbgError:
                self._native.cudadbg_flush()
                self._printer.flush()
                raise

    def _report_fault(self, fault: Fault, stack: tuple[int, ...]) -> None:
        if fault.kind == "assert":
            print(*(each.message for each in (fault, *fault.others)), sep="\n", file=sys.stderr, flush=True)
        self._link.send(messages.Faulted(fault, stack))

    def _start_thread(self, work: Callable[[], None]) -> None:
        def guarded() -> None:
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGALRM, signal.SIGCHLD, signal.SIGUSR1, signal.SIGUSR2})
            try:
                work()
            except BaseException as error:
                self._link.give_up(error)

        threading.Thread(target=guarded, daemon=True).start()


def _address(mapping: mmap.mmap) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(mapping))


def main(descriptor: int) -> None:
    link = Link(descriptor)
    try:
        jit()  # while the job may still be on its way
        Server(link, link.connection.recv()).run_program()
    except BaseException as error:
        link.give_up(error)
