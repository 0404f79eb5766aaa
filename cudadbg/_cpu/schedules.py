"""Tries a whole program under many seeds, in a process of its own."""

from __future__ import annotations

import contextlib
import mmap
import os
import socket
from collections.abc import Generator, Sequence
from multiprocessing.connection import Connection

from cudadbg._artifacts import Program
from cudadbg._card import Card
from cudadbg._cpu.messages import Patience, Trial
from cudadbg._cpu.worker import make_job
from cudadbg._errors import CudadbgError
from cudadbg._options import Options
from cudadbg._process.child import Child
from cudadbg._process.memory import shared_memory
from cudadbg._process.python import serving_command
from cudadbg._target.host.stacks import SAMPLE


def try_seeds(
    program: Program, options: Options, card: Card, seeds: Sequence[int], patience: Patience
) -> Generator[Trial]:
    """In the order of `seeds`. Closing it ends the runs that are under way."""
    with contextlib.ExitStack() as resources:
        files = [shared_memory(mmap.PAGESIZE), shared_memory(SAMPLE.itemsize)]
        for file in files:
            resources.callback(os.close, file)
        ours, theirs = socket.socketpair()
        ours.setblocking(True)
        link = resources.enter_context(Connection(ours.detach()))
        with theirs:
            theirs.setblocking(True)
            command = serving_command("cudadbg._cpu.runtime.screening", [theirs.fileno()], "-I", "-S")
            resources.enter_context(
                Child(command, lambda *_: None, stdin="", pass_fds=(theirs.fileno(), *files), uses_gpu=False)
            )
        link.send((make_job(program, options, card, None, *files), seeds, patience))
        early: dict[int, list[Trial]] = {}
        for seed in seeds:
            while not early.get(seed):
                try:
                    message = link.recv()
                except EOFError:
                    raise CudadbgError("The process that tries the schedules has died.") from None
                if isinstance(message, Exception):
                    raise message
                early.setdefault(message.seed, []).append(message)
            yield early[seed].pop()
