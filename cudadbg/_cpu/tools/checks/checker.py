"""Runs the checks beside a device: decides what is checked, and tells the native code what the host does."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from cudadbg._cpu.dsl.language import Bytes, Longs, fields, size_of
from cudadbg._cpu.executor import Executor, Kernel
from cudadbg._cpu.executor.address_space import Pages
from cudadbg._cpu.executor.jit import jit
from cudadbg._cpu.machine.records import Happening
from cudadbg._cpu.tools.checks import listener, shadow, sites, state
from cudadbg._cpu.tools.checks.flaws import Actor, FlawReader
from cudadbg._cpu.tools.checks.state import LAST_LAUNCH, LAUNCHES, RIVALS, Checks
from cudadbg._ptx.names import function_name
from cudadbg._target.checks import Checkup
from cudadbg._target.history import HostCall
from cudadbg._target.worker import Allocation, Launch

_QUICK_ACCESSES = 4_000_000
_QUICK_THREADS = 1 << 18
_QUICK_BYTES = 4 << 20
_MOST_BYTES = 128 << 20
_MOST_NODES = 1 << 24
_MOST_SPANS = 256


class _Checked(NamedTuple):
    number: int
    twin: Kernel
    flags: np.ndarray
    lines: np.ndarray


class Checker:
    """Unless it `is_thorough`, it gives up once it has cost a fraction of a second."""

    def __init__(self, executor: Executor, *, is_thorough: bool) -> None:
        self._executor, self.is_thorough = executor, is_thorough
        pages = (_MOST_BYTES if is_thorough else _QUICK_BYTES) >> state.PAGE_SHIFT
        counts = {
            "teams": executor.card.sms * executor.card.threads_per_sm // 32,
            "runs": LAUNCHES,
            "nodes": _MOST_NODES + 1,
            "pages": 2 * pages,
            "unset": 2 * _MOST_SPANS,
            "flaws": state.FLAW_SLOTS,
            "edges": state.EDGE_SLOTS,
            "stack": state.STACK_ITEMS,
        }
        self._memory = [Pages(size_of(Checks)), Pages(pages * shadow.PAGE_BYTES), Pages(size_of(state.Page))]
        self._checks = checks = Checks(self._memory[0].address)
        for name, count in counts.items():
            array = fields(Checks)[name].kind
            self._memory.append(Pages(count * (8 if array is Longs else size_of(array.item))))  # type: ignore[attr-defined]
            setattr(checks, name, self._memory[-1].address)
        checks.cells, checks.last_page = self._memory[1].address, state.Page(self._memory[2].address)
        checks.page_room, checks.page_mask, checks.node_room, checks.checks_unset = pages, 2 * pages - 1, _MOST_NODES, 1
        checks.budget = 1 << 62 if is_thorough else _QUICK_ACCESSES
        self._reader = FlawReader(executor, checks)
        self._kernels: dict[Kernel, _Checked] = {}
        self._unset: list[tuple[int, int]] = []
        self._gaps: dict[str, None] = {}
        self._copies = LAST_LAUNCH + 1
        self._mark_set = jit().function(shadow.mark_set)
        self.rivals: Sequence[int] = ()  # of the next launch
        executor.listen(listener.check_event, checks.address)
        executor.tool = self

    def checkup(self) -> Checkup:
        undecided = f"{self._checks.undecided:,} pairs of accesses were too far apart to tell whether they are ordered."
        return Checkup(self._reader.flaws(), [*self._gaps, *([undecided] if self._checks.undecided else [])])

    def begin_again(self) -> None:
        """For a launch from Python, which has a report of its own."""
        self._reader.forget()
        self._gaps.clear()
        self._checks.undecided, self._checks.budget = 0, max(self._checks.budget, _QUICK_ACCESSES)

    def added(self, allocation: Allocation) -> None:
        if allocation.kind == "device":
            self._set_unset([*self._unset, (allocation.address, allocation.address + allocation.size)])

    def removed(self, address: int, size: int) -> None:
        self._reader.collect()
        self._cut(address, address + size)

    def written(self, address: int, size: int) -> None:
        if self._is_on:
            self._cut(address, address + size)
            self._mark_set(self._checks.address, address, address + size)

    def copied(self, call: HostCall, accesses: Iterable[tuple[int, int, bool]], rivals: Sequence[int]) -> int:
        """A copy that launches are not ordered with. Gives it a number, as they have. Only whole words count."""
        self._copies = self._copies - 1 if self._copies > LAST_LAUNCH - LAUNCHES // 2 else LAST_LAUNCH
        self._describe(self._copies, Actor(call=call), rivals).kernel = hash(call.offsets) & 0xFFF | 0x1000
        check = jit().function(listener.check_copy)
        for address, size, is_write in takewhile(lambda _: self._is_on, accesses):
            kind = Happening.WRITE if is_write else Happening.READ
            check(self._checks.address, self._copies, address + 3 & ~3, address + size & ~3, kind)
        return self._copies

    def touched(self, call: HostCall, launches: Sequence[int], *, is_write: bool) -> None:
        """The host used a word of mapped memory between making those launches and learning that they had finished."""
        if cell := jit().function(shadow.known_cell)(self._checks.address, call.address):
            self._reader.add_host_race(state.Cell(cell), call, launches, is_write=is_write)

    def kernel_for(self, kernel: Kernel, launch: Launch, number: int) -> Kernel:
        rivals, self.rivals = self.rivals, ()
        is_large = not self.is_thorough and np.prod([*launch.grid, *launch.block], dtype=float) > _QUICK_THREADS
        if (
            is_large
            or not self._is_on
            or number >= LAST_LAUNCH - LAUNCHES
            or len(kernel.program.sites) > state.SITE_BITS
        ):
            self._skip(kernel, "was not checked")
            self._executor.hush(True)
            return kernel
        if kernel not in self._kernels:
            twin, program = kernel.telling(self._executor.backing), kernel.program
            self._kernels[kernel] = _Checked(
                len(self._kernels), twin, sites.site_flags(program), sites.barrier_lines(program)
            )
        checked, run = self._kernels[kernel], self._describe(number, Actor(kernel, launch), rivals)
        run.kernel, run.has_clusters = checked.number, bool(launch.cluster or "reqnctapercluster" in kernel.directives)
        run.sites, run.lines = Bytes(checked.flags.ctypes.data), Longs(checked.lines.ctypes.data)
        self._executor.hush(False)
        return checked.twin

    def ran(self) -> None:
        self._reader.collect()
        for running in () if self._is_on else self._executor.running:
            if plain := next((kernel for kernel, each in self._kernels.items() if each.twin is running.kernel), None):
                self._skip(plain, "was checked only in part")
                running.switch_to(plain)
                self._executor.hush(True)

    @property
    def _is_on(self) -> bool:
        return self._checks.budget > 0 and not self._checks.is_full

    def _skip(self, kernel: Kernel, how: str) -> None:
        """What it writes goes unseen, so any memory may be set from now on."""
        self._checks.checks_unset = 0
        limit = f"the checks follow {_MOST_BYTES >> 20} MiB of memory and {_MOST_NODES:,} synchronisations"
        why = limit if self.is_thorough else "that would take a while. --check does it"
        self._gaps[f"{function_name(kernel.function.name)} {how}: {why}."] = None
        self._checks.budget = 0

    def _describe(self, number: int, actor: Actor, rivals: Sequence[int]) -> state.Run:
        self._reader.meet(number, actor)
        run = self._checks.runs[number % LAUNCHES]
        ctypes.memset(run.address, 0, size_of(state.Run))
        for index, rival in enumerate(rivals[-RIVALS:]):
            run.rivals[index] = rival
        return run

    def _cut(self, start: int, end: int) -> None:
        if any(low < end and start < high for low, high in self._unset):
            parts = (part for low, high in self._unset for part in ((low, min(high, start)), (max(low, end), high)))
            self._set_unset([(low, high) for low, high in parts if low < high])

    def _set_unset(self, spans: list[tuple[int, int]]) -> None:
        self._unset = spans[-_MOST_SPANS:]  # the rest count as set
        flat = np.array(self._unset, np.int64)
        ctypes.memmove(self._checks.unset.address, flat.ctypes.data, flat.nbytes)
        self._checks.unset_count = len(self._unset)
