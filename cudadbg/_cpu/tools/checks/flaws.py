"""Reads what the native checker has found, while its launches and buffers are still known."""

from __future__ import annotations

import ctypes
import graphlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cudadbg._analysis.memory import SHARED_OFFSET, SHARED_TAG
from cudadbg._cpu.dsl.language import fields, size_of
from cudadbg._cpu.executor import Executor, Kernel
from cudadbg._cpu.machine.records import Happening
from cudadbg._cpu.tools.checks import state
from cudadbg._cpu.tools.checks.sites import frames_of
from cudadbg._cpu.tools.checks.state import LAUNCH_SHIFT, SITE_BITS, SITE_SHIFT, THREAD_BITS, Checks, Lack
from cudadbg._target.checks import Deed, Flaw
from cudadbg._target.history import HostCall, ThreadId
from cudadbg._target.worker import Launch

_MOST_BUFFERS = 512
_MOST_STEPS = 8


class Actor(NamedTuple):
    kernel: Kernel | None = None
    launch: Launch | None = None
    call: HostCall | None = None


class FlawReader:
    def __init__(self, executor: Executor, checks: Checks) -> None:
        self._executor, self._checks = executor, checks
        self._flaws, self._edges = _view(checks.flaws, state.FLAW_SLOTS), _view(checks.edges, state.EDGE_SLOTS)
        self._actors: dict[int, Actor] = {}
        self._read: dict[int, Flaw] = {}  # by slot
        self._others: dict[object, Flaw] = {}

    def meet(self, number: int, actor: Actor) -> None:
        self._actors[number % state.LAUNCHES] = actor

    def forget(self) -> None:
        if self._read:
            self._flaws[:], self._checks.flaw_count = 0, 0
        self._read, self._others = {}, {}

    def flaws(self) -> list[Flaw]:
        self.collect()
        counted = [replace(flaw, count=int(self._flaws["count"][slot])) for slot, flaw in self._read.items()]
        return [*counted, *self._others.values()]

    def collect(self) -> None:
        if len(self._read) < self._checks.flaw_count:
            new = [slot for slot in np.flatnonzero(self._flaws["key"]).tolist() if slot not in self._read]
            for slot in sorted(new, key=lambda slot: self._flaws["second_stamp"][slot]):
                self._read[slot] = self._decode(self._flaws[slot])
        if self._checks.edge_count and not self._executor.busy:
            for deeds in self._lock_cycles():
                self._add(Flaw("lock-order", deeds))
            self._edges[:], self._checks.edge_count = 0, 0

    def add_host_race(self, cell: state.Cell, call: HostCall, launches: Sequence[int], *, is_write: bool) -> None:
        accesses = [
            (cell.writer, cell.written, Happening.WRITE),
            *[(cell.reader, cell.read, Happening.READ)] * is_write,
        ]
        for thread, stamp, kind in accesses:
            number = thread >> LAUNCH_SHIFT
            if (
                number in launches
                and stamp >> call.address % 4 & 1
                and not self._checks.runs[number % state.LAUNCHES].has_handshake
            ):
                own = Deed("writes" if is_write else "reads", call=call, address=call.address)
                self._add(Flaw("race", (self._deed(thread, stamp, kind, call.address, 4), own), lack="host-sync"))

    def _add(self, flaw: Flaw) -> None:
        key = flaw.kind, frozenset((each.frames, each.call and each.call.offsets) for each in flaw.deeds)
        if (known := self._others.setdefault(key, flaw)) is flaw:
            self._name_memory(flaw, None)
        else:
            known.count += 1

    def _decode(self, record: Any) -> Flaw:
        lack, at, size = Lack(record["lack"]), int(record["at"]), int(record["size"])
        first, second = (
            self._deed(int(record[side]), int(record[f"{side}_stamp"]), int(record[f"{side}_kind"]), at, size)
            for side in ("first", "second")
        )
        if lack == Lack.WRITE:
            flaw = Flaw("uninitialised", (second,))
        elif lack == Lack.SAME_BARRIER:
            flaw = Flaw("divergent-barrier", (first, second))
        else:
            is_apart = lack == Lack.SYNC and record["first"] >> LAUNCH_SHIFT != record["second"] >> LAUNCH_SHIFT
            name: Any = "stream-order" if is_apart else lack.name.lower().replace("_", "-")
            flaw = Flaw("race", (first, second), lack=name)
        self._name_memory(flaw, self._actor(int(record["second"])).kernel)
        return flaw

    def _name_memory(self, flaw: Flaw, kernel: Kernel | None) -> None:
        kernel = kernel or next(
            (each.kernel for each in self._actors.values() if each.launch is flaw.deeds[0].launch), None
        )
        own = filter(None, (self._executor.find(each) for deed in flaw.deeds for each in (deed.address, deed.held)))
        flaw.buffers = tuple({*own, *self._executor.allocations()[-_MOST_BUFFERS:]})
        flaw.shared_offsets = kernel.program.shared if kernel else {}

    def _actor(self, thread: int) -> Actor:
        return self._actors[(thread >> LAUNCH_SHIFT) % state.LAUNCHES]

    def _deed(self, thread: int, stamp: int, kind: int, address: int, size: int) -> Deed:
        kernel, launch, call = self._actor(thread)
        verb: Any = "reads" if kind == Happening.READ else "updates" if stamp & state.UPDATES else "writes"
        if not kernel:
            return Deed(verb, call=call, address=address, size=size)
        who = ThreadId(*divmod(thread % (1 << LAUNCH_SHIFT), 1 << THREAD_BITS))
        frames = frames_of(kernel.program, stamp >> SITE_SHIFT & SITE_BITS)
        return Deed("copies" if stamp & state.IN_FLIGHT else verb, frames, launch, who, None, _plain(address), size)

    def _lock_cycles(self) -> Iterator[tuple[Deed, ...]]:
        """One for each launch, among threads that no barrier keeps apart."""
        by_launch: dict[int, dict[tuple[int, int], tuple[int, int, int]]] = defaultdict(dict)
        for held, taken, thread, site, time in self._edges[self._edges["held"] != 0].tolist():
            by_launch[thread >> LAUNCH_SHIFT][held, taken] = thread, site, time
        for edges in by_launch.values():
            sorter = graphlib.TopologicalSorter[int]()
            for held, taken in edges:
                sorter.add(taken, held)
            try:
                sorter.prepare()
            except graphlib.CycleError as error:
                steps = [(pair, *edges[pair]) for pair in zip(error.args[1], error.args[1][1:], strict=False)]
                times = {(thread >> THREAD_BITS, time) for _, thread, _, time in steps}
                is_phased = len({block for block, _ in times}) < len(times)
                launch = self._actor(steps[0][1]).launch
                if (
                    len({each[1] for each in steps}) == len(steps)
                    and not is_phased
                    and launch
                    and not launch.cooperative
                ):
                    yield tuple(
                        replace(self._deed(thread, site << SITE_SHIFT, 0, taken, 4), verb="takes", held=_plain(held))
                        for (held, taken), thread, site, _ in steps[:_MOST_STEPS]
                    )


def _view(array: Any, count: int) -> np.ndarray:
    memory = (ctypes.c_char * (count * size_of(array.item))).from_address(array.address)
    return np.frombuffer(memoryview(memory), [(name, np.int64) for name in fields(array.item)])


def _plain(address: int) -> int:
    return address & (SHARED_TAG | SHARED_OFFSET) if address & SHARED_TAG else address
