"""Tells the checker which work no stream orders, and what the host touches before it has waited for a launch.

Work that had finished when other work was queued counts as ordered with it. That misses some races and invents none.
"""

from __future__ import annotations

import ctypes
from collections.abc import Collection, Sequence
from typing import Any

from cudadbg._cpu.executor import Executor
from cudadbg._cpu.memory import MAPPED_ADDRESSES
from cudadbg._cpu.messages import MAX_FRAMES
from cudadbg._cpu.tools.checks.checker import Checker
from cudadbg._ptx.graphs import reachable
from cudadbg._target.history import HostCall

_MOST_PENDING = 64
_MOST_TOUCHES = 64  # as in guard.h
_TOUCH_WORDS = 3 + MAX_FRAMES
Task = Any  # of the device, which imports this


class Overlap:
    def __init__(self, checker: Checker, executor: Executor, native: ctypes.CDLL) -> None:
        self._checker, self._executor, self._native = checker, executor, native
        self._rivals: dict[Task, list[Task]] = {}
        self._numbers: dict[Task, int] = {}
        self._guarded: Sequence[Task] = ()
        self._touches: list[tuple[HostCall, bool, Sequence[Task]]] = []

    def submitted(self, task: Task, pending: Collection[Task]) -> None:
        if task.operation.kind in ("kernel", "copy") and 1 < len(pending) <= _MOST_PENDING:
            before = reachable([task], lambda each: each.after)
            for other in pending:
                kinds = {task.operation.kind, other.operation.kind}
                if other not in before and "kernel" in kinds and kinds <= {"kernel", "copy"}:
                    self._rivals.setdefault(task, []).append(other)
                    self._rivals.setdefault(other, []).append(task)

    def starting(self, task: Task) -> None:
        self._numbers[task] = self._executor.launches + 1
        self._checker.rivals = self._begun(self._rivals.get(task, ()))

    def copying(self, task: Task) -> None:
        operation = task.operation
        if task in self._rivals and operation.logged and operation.accesses:
            self._numbers[task] = self._checker.copied(
                operation.logged, operation.accesses(), self._begun(self._rivals[task])
            )

    def guard(self, tasks: Sequence[Task]) -> None:
        """Takes away the host's access to their mapped arguments. That can fail a system call, so only if asked."""
        if not self._checker.is_thorough:
            return
        words = {
            int.from_bytes(data[at : at + 8], "little")
            for data in (each.operation.launch.parameters for each in tasks)
            for at in range(0, len(data), 8)
        }
        for buffer in set(filter(None, map(self._executor.find, words))):
            if buffer.kind in ("host", "managed") and buffer.address in MAPPED_ADDRESSES:
                self._native.cudadbg_guard(ctypes.c_uint64(buffer.address), ctypes.c_uint64(buffer.size))
                self._guarded = list(tasks)

    def lift_guard(self) -> None:
        if not self._guarded:
            return
        touches = ((ctypes.c_uint64 * _TOUCH_WORDS) * _MOST_TOUCHES)()
        for address, is_write, count, *frames in touches[: self._native.cudadbg_lift_guard(touches)]:
            self._touches.append(
                (HostCall("copy", "", address, offsets=tuple(frames[:count])), bool(is_write), self._guarded)
            )
        self._guarded = ()

    def settled(self) -> None:
        """No kernel is running or ready."""
        for call, is_write, tasks in self._touches:
            self._checker.touched(call, self._begun(tasks), is_write=is_write)
        self._touches.clear()
        self._rivals = {task: rivals for task, rivals in self._rivals.items() if task.finished is None}
        kept = {each for rivals in self._rivals.values() for each in rivals}
        self._numbers = {task: number for task, number in self._numbers.items() if task in kept}

    def _begun(self, tasks: Sequence[Task]) -> list[int]:
        return [self._numbers[each] for each in tasks if each in self._numbers]
