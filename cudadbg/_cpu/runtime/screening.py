"""Runs a program under many seeds, each in a fork of one warm process, and says how each run ended.

There is no watchdog here. A run that takes too long is only a candidate, which a proper run then has to confirm.
"""

from __future__ import annotations

import dataclasses
import hashlib
import os
import select
import signal
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple, NoReturn

from cudadbg._cpu import messages
from cudadbg._cpu.runtime.serve import Link, Server
from cudadbg._process.memory import shared_memory


class _Fork(NamedTuple):
    seed: int
    pid: int
    output: int
    deadline: float


class _Unheard(Link):
    def send(self, message: object) -> None:
        if isinstance(message, messages.Faulted | Exception):
            os.kill(os.getpid(), signal.SIGKILL)


def main(descriptor: int) -> None:
    link = Link(descriptor)
    try:
        job, seeds, patience = link.connection.recv()
        options = dataclasses.replace(job.options, seed=1, sanitize=False)
        server = Server(_Unheard(descriptor), job._replace(options=options, table_file=None))
        server.warm_up()
        for trial in _trials(server, options.stdin or "", seeds, patience):
            link.send(trial)
    except BaseException as error:
        link.give_up(error)
    os._exit(0)


def _trials(server: Server, stdin: str, seeds: Sequence[int], patience: messages.Patience) -> Iterator[messages.Trial]:
    left, running = list(seeds[::-1]), dict[int, _Fork]()
    while left or running:
        while left and len(running) < len(os.sched_getaffinity(0)):
            seed, output, (handle, lifeline) = left.pop(), shared_memory(0), os.pipe()
            pid = os.fork() or _run(server, seed, stdin, output, patience.device)
            os.close(lifeline)  # so that `handle` is readable once the fork has ended
            running[handle] = _Fork(seed, pid, output, time.monotonic() + patience.real)
        ended, _, _ = select.select(
            running, [], [], max(min(each.deadline for each in running.values()) - time.monotonic(), 0)
        )
        for handle, fork in list(running.items()):
            if handle in ended or time.monotonic() >= fork.deadline:
                os.kill(fork.pid, signal.SIGKILL)
                status = os.waitstatus_to_exitcode(os.waitpid(fork.pid, 0)[1])
                with open(fork.output, "rb") as file:
                    file.seek(0)
                    # Threads that print do so in any order.
                    digest = hashlib.sha256(b"".join(sorted(file))).digest()
                del running[handle]
                os.close(handle)
                yield messages.Trial(fork.seed, status if status >= 0 else None, digest)


def _run(server: Server, seed: int, stdin: str, output: int, seconds: float) -> NoReturn:
    try:
        given = shared_memory(0)
        os.pwrite(given, stdin.encode(errors="surrogateescape"), 0)
        for source, target in ((given, 0), (output, 1), (os.open(os.devnull, os.O_WRONLY), 2)):
            os.dup2(source, target)
        server.run_unwatched(seed, seconds)
    finally:
        os.kill(os.getpid(), signal.SIGKILL)
