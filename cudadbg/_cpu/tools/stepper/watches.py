"""Keeps the native code's copies of watched memory, and sees what the host does to it."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import NamedTuple

from cudadbg._analysis.memory import SHARED_OFFSET, SHARED_TAG
from cudadbg._cpu.executor import Executor
from cudadbg._cpu.machine.records import BLOCK_SHIFT, Warp
from cudadbg._cpu.tools.stepper.hooks import Stepping
from cudadbg._cpu.tools.stepper.inspection import Inspection
from cudadbg._target.debugging import Change, Focus, Watchpoint


class Written(NamedTuple):
    tick: int  # of the segment that wrote, or of the first after the host did
    changes: list[Change]
    site: int | None  # None for the host

    @property
    def order(self) -> int:
        return 2 * self.tick - (self.site is None)


class Watches:
    def __init__(self, executor: Executor, native: Stepping, inspection: Inspection) -> None:
        self._executor, self._native, self._inspection = executor, native, inspection
        self._placed: list[Watchpoint] = []
        self._copies: list[ctypes.Array[ctypes.c_char]] = []
        self._unallocated: set[int] = set()
        self._by_host: list[Written] = []

    def arm(self, watchpoints: Sequence[Watchpoint]) -> None:
        native, self._placed = self._native, [each for each in watchpoints if each.address is not None]
        self._copies, self._by_host, self._unallocated = [], [], set()
        for index, each in enumerate(self._placed):
            if (data := self._read(each)) is None:
                self._unallocated.add(index)
            self._copies.append(ctypes.create_string_buffer(data or b"", 2 * each.size))
            watched, at = native.watched[index], ctypes.addressof(self._copies[-1])
            watched.start, watched.size, watched.launch = each.address or 0, each.size, each.launch
            watched.takes_any_store = each.takes_any_store
            watched.now, watched.before, watched.tick = at, at + each.size, -1
        native.watch_count, native.written = len(self._placed), 0
        self._executor.hush(not self._placed)

    def look_for_host(self) -> None:
        """Before kernels run on."""
        changes = []
        for index, each in enumerate(self._placed):
            old = self._copies[index].raw[: each.size]
            if each.launch or (new := self._read(each)) is None:
                continue
            ctypes.memmove(self._copies[index], new, each.size)
            changes += [Change(each.number, old, new)] * (new != old and index not in self._unallocated)
            self._unallocated.discard(index)
        if changes:
            self._by_host, self._native.written = [*self._by_host[-1:], Written(self._native.tick, changes, None)], 1

    def latest(self, before: float = float("inf")) -> Written | None:
        """`before` is an order."""
        found, native = list(self._by_host), self._native
        tick = max((native.watched[index].tick for index in range(len(self._placed))), default=-1)
        changes, site = [], 0
        for index, each in enumerate(self._placed):
            if (watched := native.watched[index]).tick == tick >= 0:
                writer, data = (
                    Focus(watched.writer_launch, watched.writer_block, watched.writer_thread),
                    self._copies[index].raw,
                )
                changes.append(
                    Change(each.number, data[each.size :], self._new(index), writer, watched.writers.bit_count())
                )
                site = watched.site
        found += [Written(tick - 1, changes, site)] * bool(changes)
        return max((each for each in found if each.order < before), key=lambda each: each.order, default=None)

    def _new(self, index: int) -> bytes:
        """What a kernel left, even if the host has written since."""
        number, tick = self._placed[index].number, self._native.watched[index].tick
        later = (each for written in self._by_host if written.tick >= tick for each in written.changes)
        return next(
            (each.old for each in later if each.watchpoint == number),
            self._copies[index].raw[: self._placed[index].size],
        )

    def _read(self, watchpoint: Watchpoint) -> bytes | None:
        address, size = watchpoint.address or 0, watchpoint.size
        if not watchpoint.launch:
            return self._executor.read_memory(address, size)
        if any(each.number == watchpoint.launch for each in self._executor.running):
            for row in self._inspection.residents(watchpoint.launch).select((address ^ SHARED_TAG) >> BLOCK_SHIFT):
                return ctypes.string_at(Warp(row.warp).block.shared.delta + (address & SHARED_OFFSET), size)
        return bytes(size)  # as its block will begin
