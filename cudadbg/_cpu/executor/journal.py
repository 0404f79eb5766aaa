"""What the host has done to the device, kept so that the device's part of a run can be repeated without the host.

It begins at a checkpoint, a copy of all memory that is taken between launches when that is cheap beside the work done
since the last. A journal that outgrows its room is lost until the next.
"""

from __future__ import annotations

import ctypes
import time
from typing import TYPE_CHECKING, NamedTuple

from cudadbg._cpu.executor.address_space import AddressSpace, Entry
from cudadbg._target.history import HostCall
from cudadbg._target.worker import Allocation, Launch

if TYPE_CHECKING:
    from cudadbg._cpu.executor.modules import Kernel, LoadedModule
    from cudadbg._cpu.executor.textures import Texture

_ROOM = 64 << 20
_MOST_STEPS = 1 << 16
_STEPS_BETWEEN_CHECKPOINTS = 2048
_SECONDS_BETWEEN_CHECKPOINTS = 0.5  # of the device's work
_CHECKPOINT_BYTES_A_SECOND = 50 << 20  # of real time, so that copying takes a few percent of it
_WATCHED_BYTES = 1 << 16  # mapped memory up to this size is also compared while kernels run


class Added(NamedTuple):
    allocation: Allocation


class Removed(NamedTuple):
    address: int


class Written(NamedTuple):
    address: int
    data: bytes
    times: int = 1
    call: HostCall | None = None  # None for the host's own stores, and for what memory held to begin with
    is_start: bool = False


class Bound(NamedTuple):
    handle: int
    texture: Texture


class Started(NamedTuple):
    kernel: Kernel
    launch: Launch
    number: int
    registers: int
    barriers: int
    limits: tuple[int, int]  # of the stack and the heap
    next_address: int
    next_sm: int


class Ran(NamedTuple):
    clock: int
    seconds: float
    control: bytes


Step = Added | Removed | Written | Bound | Started | Ran


class Journal:
    def __init__(self, memory: AddressSpace) -> None:
        self.steps: list[Step] | None = []
        self._memory, self.is_closed = memory, False
        self._entries: dict[int, Entry] = {}  # those that the host made
        self._mapped: dict[int, bytes] = {}  # as last seen
        self._textures: dict[int, Texture] = {}
        self._total = self._mapped_total = self._kept = 0
        self._worked, self._checked_at = 0.0, time.monotonic()

    def close(self) -> None:
        self.steps, self.is_closed = None, True

    @property
    def is_kept(self) -> bool:
        return self.steps is not None

    def loaded(self, module: LoadedModule) -> None:
        for address in module.addresses:
            self.added(address, has_contents=True)

    def added(self, address: int, *, has_contents: bool = False) -> None:
        entry = self._entries[address] = self._memory.at(address)
        self._total += entry.allocation.size
        if entry.allocation.kind in ("host", "managed"):
            self._mapped[address] = b""
            self._mapped_total += entry.allocation.size
        self._keep(Added(entry.allocation))
        if has_contents:
            self._copy(entry.allocation.address, entry.backing, entry.allocation.size, is_start=True)

    def removed(self, address: int) -> None:
        size = self._entries.pop(address).allocation.size
        self._total -= size
        self._mapped_total -= size * (self._mapped.pop(address, None) is not None)
        self._keep(Removed(address))

    def copied(self, address: int, size: int, call: HostCall | None) -> None:
        if backing := self._memory.backing(address, size):
            self._copy(address, backing, size, call)

    def filled(self, address: int, pattern: bytes, times: int, call: HostCall | None) -> None:
        self._keep(Written(address, pattern, times, call))

    def bound(self, handle: int, texture: Texture | None) -> None:
        if texture:
            self._textures[handle] = texture
            self._keep(Bound(handle, texture))
        else:
            self._textures.pop(handle, None)

    def started(self, step: Started, *, is_quiet: bool) -> None:
        """`is_quiet` if no kernel runs, and none has left memory of its own behind."""
        if is_quiet and not self.is_closed and self._is_checkpoint_due():
            self._checkpoint()
        self._note_stores()
        self._keep(step)

    def running(self, step: Ran) -> None:
        """The device is about to take this step."""

    def ran(self, step: Ran, seconds: float) -> None:
        self._worked += seconds
        self._keep(step)

    def before_running(self) -> None:
        if self._mapped_total <= _WATCHED_BYTES:
            self._note_stores()

    def _is_checkpoint_due(self) -> bool:
        is_long = self.steps is None or len(self.steps) > _STEPS_BETWEEN_CHECKPOINTS
        affordable = _WATCHED_BYTES + (time.monotonic() - self._checked_at) * _CHECKPOINT_BYTES_A_SECOND
        return (is_long or self._worked > _SECONDS_BETWEEN_CHECKPOINTS) and self._total <= min(affordable, _ROOM // 2)

    def _checkpoint(self) -> None:
        self.steps, self._kept, self._worked, self._checked_at = [], 0, 0.0, time.monotonic()
        for allocation, backing, _ in self._entries.values():
            self._keep(Added(allocation))
            self._copy(allocation.address, backing, allocation.size, is_start=True)
        self._mapped = dict.fromkeys(self._mapped, b"")
        for handle, texture in self._textures.items():
            self._keep(Bound(handle, texture))

    def _note_stores(self) -> None:
        """The host writes mapped memory without a call."""
        if self._mapped_total > _ROOM:
            self.steps = None
        for address, last in self._mapped.items() if self.is_kept else ():
            entry = self._entries[address]
            data = ctypes.string_at(entry.backing, entry.allocation.size)
            # Kept even if it is as before, since the host may have undone a kernel's write.
            self._mapped[address] = last if data == last else data
            is_free = data == last and self._mapped_total <= _WATCHED_BYTES
            self._keep(Written(address, self._mapped[address]), 0 if is_free else len(data))

    def _copy(self, address: int, at: int, size: int, call: HostCall | None = None, is_start: bool = False) -> None:
        if self.steps is not None and self._kept + size <= _ROOM:
            self._keep(Written(address, ctypes.string_at(at, size), 1, call, is_start), size)
        else:
            self.steps = None

    def _keep(self, step: Step, size: int = 0) -> None:
        self._kept += size
        if self.steps is None or self._kept > _ROOM or len(self.steps) >= _MOST_STEPS:
            self.steps = None
        else:
            self.steps.append(step)
