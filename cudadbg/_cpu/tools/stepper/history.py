"""All that has been done to the device from outside, so that a copy of it from some earlier time can catch up.

That is the executor's journal, and what the debugger did: each turn that it gave a warp out of order.
"""

from __future__ import annotations

import ctypes
import zlib
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from cudadbg._cpu.executor import Executor, LoadedModule
from cudadbg._cpu.executor.journal import Journal, Ran, Started, Step, Written
from cudadbg._cpu.machine.records import Warp
from cudadbg._cpu.tools.stepper.controls import Controls
from cudadbg._target.history import HostCall

ROOM = 256 << 20
_STEP_BYTES = 400  # about what one takes besides its data
_MOST_MAPPED = 64 << 20
_OFTEN_CHECKED = 1 << 16  # bytes of mapped memory


class Turn(NamedTuple):
    launch: int
    offset: int  # of the warp in its arena, which a copy may have elsewhere
    until: int


class Admission(NamedTuple):
    launch: int


Action = Turn | Admission | Written


class Detour(NamedTuple):
    """What was done while the device was stopped."""

    tick: int
    actions: list[Action]
    control: bytes = b""  # of the progress table, which the watchdog may have written since the last slice


class Seal(NamedTuple):
    """A copy that differs in this has not repeated the run."""

    tick: int
    trail: int
    mapped: int | None  # a checksum of the memory that the host writes without a call


@dataclass
class Slice:
    ran: Ran
    detours: list[Detour] = field(default_factory=list)
    seal: Seal | None = None


class Launched(NamedTuple):
    module: int
    started: Started  # without its kernel, which cannot be sent


Entry = Step | Slice | Launched | Detour


class Follower(Protocol):
    def slice_begins(self, ran: Ran) -> None: ...

    def slice_ends(self) -> None: ...


class History(Journal):
    def __init__(self, executor: Executor, follower: Follower) -> None:
        super().__init__(executor.memory)
        self.follower, self._executor = follower, executor
        self.modules: list[LoadedModule] = []
        self.entries: list[Entry] = []
        self.first = 0  # the number of the first entry that is still kept
        self.size = 0  # of all that was ever added
        self.breaks = 0  # how often something has happened that a copy cannot follow

    @property
    def end(self) -> int:
        return self.first + len(self.entries)

    @property
    def is_kept(self) -> bool:
        return not self.is_closed

    def add(self, entry: Entry, size: int = 0) -> None:
        self.entries.append(entry)
        self.size += size + _STEP_BYTES

    def forget(self, before: int) -> None:
        del self.entries[: before - self.first]
        self.first = before

    def loaded(self, module: LoadedModule) -> None:
        super().loaded(module)
        self.modules.append(module)
        self.breaks += 1

    def running(self, step: Ran) -> None:
        self.follower.slice_begins(step)

    def ran(self, step: Ran, seconds: float) -> None:
        super().ran(step, seconds)
        self.follower.slice_ends()

    def disturbed(self) -> None:
        """A diagnosis replays the plain journal, which lacks the debugger's doings."""
        self.steps = None

    def mapped_memory(self) -> list[Written]:
        entries = (self._entries[each] for each in self._mapped if self._mapped_total <= _MOST_MAPPED)
        return [
            Written(each.allocation.address, ctypes.string_at(each.backing, each.allocation.size)) for each in entries
        ]

    def checksum(self, *, if_cheap: bool = False) -> int | None:
        if self._mapped_total > (_OFTEN_CHECKED if if_cheap else _MOST_MAPPED):
            return None
        return sum(zlib.crc32(each.data) for each in self.mapped_memory())

    def _is_checkpoint_due(self) -> bool:
        return False  # its copy of all memory would be taken for the host's doing

    def _note_stores(self) -> None:
        if self._mapped_total > _MOST_MAPPED:
            self.steps, self.breaks = None, self.breaks + 1
        else:
            super()._note_stores()

    def _copy(self, address: int, at: int, size: int, call: HostCall | None = None, is_start: bool = False) -> None:
        if size > ROOM // 2:
            self.steps, self.breaks = None, self.breaks + 1
        elif self.is_kept:
            self._keep(Written(address, ctypes.string_at(at, size), 1, call, is_start), size)

    def _keep(self, step: Step, size: int = 0) -> None:
        super()._keep(step, size)
        if self.is_closed or isinstance(step, Ran):
            return
        if isinstance(step, Started):
            self.add(Launched(self.modules.index(step.kernel.module), step._replace(kernel=None)))  # type: ignore[arg-type]
        else:
            self.add(step, size)


def turn_of(controls: Controls, warp: Warp, until: int) -> Turn:
    return Turn(warp.grid.id, warp.address - controls.launch_of(warp).arena.address, until)


def perform(controls: Controls, action: Action) -> int:
    executor = controls.executor
    if isinstance(action, Written):
        if at := executor.backing(action.address, len(action.data)):
            ctypes.memmove(at, action.data, len(action.data))
        return 0
    running = next(each for each in executor.running if each.number == action.launch)
    if isinstance(action, Admission):
        return controls.admit(executor.machine.address, running.grid.address)
    return controls.give_turn(controls.native.address, running.arena.address + action.offset, action.until)
