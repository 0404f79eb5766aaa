"""Reaches a worker's device memory from a second process, which works whatever the worker is stuck in."""

from __future__ import annotations

import contextlib
import mmap
import os
import select
import socket
import sys

from cudadbg._gpu.scripts import serve_memory
from cudadbg._gpu.scripts.serve_memory import ANSWER, QUESTION
from cudadbg._process.child import Child
from cudadbg._process.interrupts import deferred_interrupts
from cudadbg._process.memory import shared_memory

READER_START_S = 5.0
_PATIENCE_S = 0.5
# The copies need little, and a context's other queues take time and memory to make.
_ENVIRONMENT = {"CUDA_DEVICE_MAX_CONNECTIONS": "1", "CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "0"}


class OutsideReader:
    """Its context takes time and device memory, so one is made only when the worker cannot answer for itself."""

    def __init__(self, device: int, most: int) -> None:
        """`most` is the size of the largest copy."""
        self._most = most
        self.refused = False  # the card allows no second context, or no IPC
        self._started = False
        self._owed = True  # an answer
        with deferred_interrupts(), contextlib.ExitStack() as resources:
            buffer = shared_memory(most)
            resources.callback(os.close, buffer)
            self._buffer = resources.enter_context(mmap.mmap(buffer, 0))
            self._link, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            resources.enter_context(self._link)
            with theirs:
                theirs.setblocking(True)
                descriptors = (theirs.fileno(), buffer)
                command = [sys.executable, "-I", "-S", serve_memory.__file__, *map(str, (*descriptors, device))]
                resources.enter_context(Child(command, lambda *_: None, env=_ENVIRONMENT, pass_fds=descriptors))
            self._resources = resources.pop_all()

    def ready(self, patience: float = 0.0) -> bool:
        if self._owed and not self.refused:
            status = self._answer(patience)
            if status is not None and not self._started:
                self._started, self.refused = True, status != 0
        return not self._owed and not self.refused

    def read(self, handle: bytes, offset: int, size: int, *, is_table: bool) -> bytes | None:
        return self._buffer[:size] if size <= self._most and self._copy(handle, offset, size, False, is_table) else None

    def write_table(self, handle: bytes, offset: int, data: bytes) -> bool:
        if not self.ready():
            return False
        self._buffer[: len(data)] = data
        return self._copy(handle, offset, len(data), True, True)

    def close(self) -> None:
        self._resources.close()

    def _copy(self, handle: bytes, offset: int, size: int, write: bool, is_table: bool) -> bool:
        if not self.ready():
            return False
        with deferred_interrupts(), contextlib.suppress(OSError):  # its death shows in the answer
            self._owed = True
            self._link.send(QUESTION.pack(handle, offset, size, write, is_table))
        status = self._answer(_PATIENCE_S)
        self.refused |= is_table and bool(status)
        return status == 0

    def _answer(self, patience: float) -> int | None:
        poller = select.poll()
        poller.register(self._link, select.POLLIN)
        if not poller.poll(patience * 1000):
            return None
        with deferred_interrupts(), contextlib.suppress(OSError):
            if data := self._link.recv(ANSWER.size):
                self._owed = False
                return int(ANSWER.unpack(data)[0])
        self.refused = True
        return None
