"""The caller's end of the warm worker."""

from __future__ import annotations

import contextlib
import mmap
import os
import select
import signal
import socket
import time
import weakref
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from cudadbg._artifacts import KernelLibrary
from cudadbg._card import Card
from cudadbg._errors import SetupError
from cudadbg._options import Options
from cudadbg._process.child import Child, OnOutput
from cudadbg._process.interrupts import deferred_interrupts
from cudadbg._process.memory import shared_memory
from cudadbg._process.python import serving_command
from cudadbg._process.scratch import Scratch
from cudadbg._target.launcher.messages import Progress, Request
from cudadbg._target.worker import Ending, Fault

_SMALL_ARENA = 1 << 20
_KEPT_ARENA = 64 << 20


class NoAnswer(Exception):
    """The worker died, or did not answer in time."""


class Launcher:
    """One worker process, from its start to its end. Use it from one thread at a time."""

    def __init__(self, card: Card, options: Options, on_output: OnOutput) -> None:
        self.card = card
        self._calls = 0
        self._modules: dict[int, int] = {}  # the driver's handle, by the library's id
        self._unwanted: list[int] = []
        self.arena = memoryview(b"")  # shared with the worker
        self._resources = contextlib.ExitStack()
        try:
            with deferred_interrupts():
                scratch = self._spawn(on_output)
            self.call("open", card, options, scratch)
        except NoAnswer:
            self.close()
            raise SetupError(f"The worker process {self._fate()} while it was starting.") from None
        except BaseException:
            self.close()
            raise

    def _spawn(self, on_output: OnOutput) -> Path:
        scratch = self._resources.enter_context(Scratch())
        self._arena_file = shared_memory()
        self._resources.callback(os.close, self._arena_file)
        ours, theirs = socket.socketpair()
        ours.setblocking(True)
        theirs.setblocking(True)
        self._connection = self._resources.enter_context(Connection(ours.detach()))
        self._replies = select.poll()  # much quicker than the connection's own poll
        self._replies.register(self._connection, select.POLLIN)
        with theirs:
            self.child = self._resources.enter_context(
                Child(
                    serving_command("cudadbg._target.launcher.serve", [theirs.fileno(), self._arena_file], "-u"),
                    on_output,
                    env={"OPENBLAS_NUM_THREADS": "1"},
                    pass_fds=(theirs.fileno(), self._arena_file),
                    uses_gpu=self.card.backend == "gpu",
                )
            )
        return scratch

    def close(self) -> None:
        with deferred_interrupts():
            self.arena = memoryview(b"")
            self._resources.close()

    def reserve(self, size: int) -> None:
        """Makes `arena` at least this large. Earlier views of it must not be used again."""
        size = max(size, _SMALL_ARENA)
        if not size <= len(self.arena) <= max(size, _KEPT_ARENA):
            with deferred_interrupts():
                os.ftruncate(self._arena_file, size)
                self.arena = memoryview(mmap.mmap(self._arena_file, size))

    def start(self, library: KernelLibrary, request: Request, seconds: float) -> Progress:
        """Launches, and waits that long. A finished launch has left its results in the arena."""
        try:
            progress: Progress = self.call("start", self._module(library), request, len(self.arena), seconds)
        except NoAnswer:
            return Progress(self.crash(), [])
        return progress

    def crash(self) -> Ending:
        return Ending(None, Fault("host-crash", f"the worker process {self._fate()}"))

    def call(self, method: str, *arguments: object, patience: float = float("inf")) -> Any:
        """Calls a method of the worker's server or driver. An interrupt leaves the connection fit for use."""
        self._calls += 1
        deadline = time.monotonic() + patience
        try:
            with deferred_interrupts():
                self._connection.send((self._calls, method, arguments))
            while self.child.wait(min(1.0, deadline - time.monotonic()), also=[self._connection.fileno()]) is None:
                if self._replies.poll(0):
                    with deferred_interrupts():
                        number, reply = self._receive()
                    if number != self._calls:
                        continue  # answers a call that was given up on
                    self.child.poll()  # for what was printed just before the reply
                    if isinstance(reply, Exception):
                        raise reply
                    return reply
                if time.monotonic() >= deadline:
                    break
        except (EOFError, OSError):
            self.child.wait(2.0)
            self.child.kill()
        raise NoAnswer

    def _receive(self) -> Any:
        return self._connection.recv()

    def _module(self, library: KernelLibrary) -> int:
        while self._unwanted:
            self.call("unload", self._modules.pop(self._unwanted.pop()))
        if id(library) not in self._modules:
            self._modules[id(library)] = self.call("load", library)
            weakref.finalize(library, self._unwanted.append, id(library))
        return self._modules[id(library)]

    def _fate(self) -> str:
        code = self.child.returncode or 0
        return f"was ended by a signal ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"
