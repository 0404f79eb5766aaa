"""The memory that is handed to programs.

Device memory gets addresses at which nothing is mapped, so host code that dereferences one crashes, as it does with a
GPU. Addresses are the same on every run, have gaps between them, and are not soon used again.
"""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cudadbg._card import Card, round_up
from cudadbg._cpu.cards import model_of
from cudadbg._cpu.codes import Code, CudaFailure
from cudadbg._target.worker import Allocation

if TYPE_CHECKING:
    from cudadbg._cpu.executor import Executor

# Linux puts nothing here unless asked to.
DEVICE_ADDRESSES = range(0x4000_0000_0000, 0x5000_0000_0000)
MAPPED_ADDRESSES = range(0x5000_0000_0000, 0x5400_0000_0000)
_ALIGNMENT = 512
_GAP = 1 << 20
_SPACING = 22 * _GAP  # small buffers then lie 23 MiB apart, a step that no round index makes
_MAP_FAILED = ctypes.c_void_p(-1).value

_libc = ctypes.CDLL(None)
_libc.calloc.argtypes, _libc.calloc.restype = (ctypes.c_size_t, ctypes.c_size_t), ctypes.c_void_p
_libc.free.argtypes = (ctypes.c_void_p,)
_libc.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long)
_libc.mmap.restype = ctypes.c_void_p
_libc.munmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t)


class Memory:
    def __init__(self, executor: Executor, card: Card) -> None:
        self._executor, self._card = executor, card
        self.total = model_of(card).memory
        self._capacity = min(self.total, _machine_memory())
        self._used = 0
        self.owned: dict[int, Allocation] = {}
        self.on_free: dict[int, Callable[[], None]] = {}
        self._blocks: dict[int, int] = {}  # what calloc returned, by device address
        self._next_device = DEVICE_ADDRESSES.start + _GAP
        self._room_ends = DEVICE_ADDRESSES.stop
        self._next_mapped = MAPPED_ADDRESSES.start

    @property
    def available(self) -> int:
        return self._capacity - self._used

    @property
    def left_on_card(self) -> int:
        return self.total - self._used

    def allocate(self, size: int, kind: Literal["device", "host", "managed"] = "device") -> int:
        if size > self.available:
            holder = f"the {self._card.name}" if size > self.left_on_card else "this machine"
            raise CudaFailure(Code.MemoryAllocation, f"{size:,} bytes are more than {holder} has left")
        address, backing = self._device_memory(size) if kind == "device" else self._mapped_memory(size)
        self.owned[address] = Allocation(address, size, kind)
        self._executor.register(self.owned[address], backing)
        self._used += size
        return address

    def free(self, address: int) -> None:
        allocation = self.owned.pop(address)
        self._executor.unregister(address)
        self._used -= allocation.size
        if tell := self.on_free.pop(address, None):
            tell()
        if allocation.kind == "device":
            _libc.free(self._blocks.pop(address))
        else:
            _libc.munmap(address, _mapped_size(allocation.size))

    def _device_memory(self, size: int) -> tuple[int, int]:
        block = _libc.calloc(1, size + _ALIGNMENT)
        if not block:
            raise _refused(size)
        if self._next_device + size + _GAP > self._room_ends:
            self._next_device, self._room_ends = self._widest_room()
        address = self._next_device
        self._next_device = round_up(address + size + _SPACING, _GAP)
        self._blocks[address] = block
        return address, round_up(block, _ALIGNMENT)

    def _widest_room(self) -> tuple[int, int]:
        taken = sorted(self._blocks)
        ends = [DEVICE_ADDRESSES.start, *(address + self.owned[address].size for address in taken)]
        start, stop = max(zip(ends, [*taken, DEVICE_ADDRESSES.stop], strict=True), key=lambda room: room[1] - room[0])
        return round_up(start + _GAP, _GAP), stop

    def _mapped_memory(self, size: int) -> tuple[int, int]:
        length = _mapped_size(size)
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        address = _libc.mmap(self._next_mapped, length, mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, 0)
        if address == _MAP_FAILED:
            raise _refused(size)
        self._next_mapped += length
        if self._next_mapped + self._capacity not in MAPPED_ADDRESSES:
            self._next_mapped = MAPPED_ADDRESSES.start
        return address, address


def _mapped_size(size: int) -> int:
    # The gap is mapped too, so that neighbours merge: Linux limits the number of mappings.
    return round_up(size, mmap.PAGESIZE) + mmap.PAGESIZE


def _refused(size: int) -> CudaFailure:
    return CudaFailure(Code.MemoryAllocation, f"this machine refused {size:,} bytes")


def _machine_memory() -> int:
    """A tenth is left for everything else."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            sizes.append(int(Path(limit).read_text()))
    return min(sizes) * 9 // 10
