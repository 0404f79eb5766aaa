"""Takes a launch's arrays to the worker and brings the results back.

The kernel works on copies, which is why a hang leaves the arguments as they were. Large device arrays are the
exception: the worker maps them.
"""

from __future__ import annotations

import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudadbg._device.launcher.client import Launcher
from cudadbg._device.launcher.messages import Pointer, Region
from cudadbg._errors import UsageError
from cudadbg._frontend.launching.arrays import Array, packed_on_device
from cudadbg._frontend.launching.signature import ArrayArgument

SHARED_FROM_BYTES = 4 << 20  # below this, copying is quicker than mapping
_ALIGNMENT = 256
_MACHINE_BYTES = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


@dataclass
class _Block:
    """Arguments that share memory, and so must share it on the device."""

    start: int
    end: int
    members: list[ArrayArgument] = field(default_factory=list)
    region: Region = field(default=Region(0, 0, False))


class Transfer:
    def __init__(self, kernel: str, arguments: Sequence[ArrayArgument]) -> None:
        self._kernel = kernel
        self._repacked: dict[object, tuple[Array, Array]] = {}  # device arrays and their copies in C order
        self._unpack: dict[object, None] = {}
        arguments = [argument for argument in arguments if argument.array.layout.size]  # the rest are null pointers
        self._refuse_tangles(arguments)
        self._blocks = _blocks([self._contiguous_if_on_device(argument) for argument in arguments])

    def send(self, launcher: Launcher, *, may_share: bool) -> tuple[list[Region], list[Pointer]]:
        used = 0
        for block in self._blocks:
            size, writable = block.end - block.start, any(member.writable for member in block.members)
            if may_share and block.members[0].array.on_device and size >= SHARED_FROM_BYTES:
                from cudadbg._frontend.launching import device_memory

                if shared := device_memory.share(block.start, size):
                    block.region = Region(shared[1], size, writable, shared[0])
                    continue
            block.region = Region(used, size, writable)
            used += size + -size % _ALIGNMENT
        self._refuse_too_large(used)
        launcher.reserve(used)
        self._launcher = launcher
        pointers = []
        for index, block in enumerate(self._blocks):
            for member in block.members:
                pointers.append(Pointer(member.at, index, member.array.address - block.start))
                if block.region.handle is None:
                    self._copy_out(block, member.array)
        return [block.region for block in self._blocks], pointers

    def receive(self) -> None:
        written = [
            (block, member)
            for block in self._blocks
            for member in block.members
            if member.writable and block.region.handle is None
        ]
        for block, member in written:
            if not member.array.layout.flags.writeable and self._changed(block, member.array):
                raise UsageError(
                    f"{self._kernel} wrote to parameter '{member.name}', but its array is read-only. Pass a copy."
                )
        for block, member in written:
            if member.array.layout.flags.writeable:
                self._copy_back(block, member.array)
        for key in self._unpack:
            original, copy = self._repacked[key]
            original.owner[...] = copy.owner

    def _bytes(self, block: _Block, array: Array) -> memoryview:
        at = block.region.offset + array.address - block.start
        return self._launcher.arena[at : at + array.layout.nbytes]

    def _staged(self, block: _Block, array: Array) -> NDArray[Any]:
        return np.ndarray(array.layout.shape, array.dtype, self._bytes(block, array))

    def _copy_out(self, block: _Block, array: Array) -> None:
        if array.on_device:
            from cudadbg._frontend.launching import device_memory

            device_memory.read(array.address, self._bytes(block, array))
        else:
            self._staged(block, array)[...] = array.layout

    def _copy_back(self, block: _Block, array: Array) -> None:
        if array.on_device:
            from cudadbg._frontend.launching import device_memory

            device_memory.write(array.address, self._bytes(block, array))
        else:
            array.layout[...] = self._staged(block, array)

    def _changed(self, block: _Block, array: Array) -> bool:
        if array.on_device or any(member.writable and member.array.layout.flags.writeable for member in block.members):
            return False  # a write cannot be pinned on this argument
        return self._staged(block, array).tobytes() != array.layout.tobytes()

    def _contiguous_if_on_device(self, argument: ArrayArgument) -> ArrayArgument:
        array = argument.array
        if not array.on_device or array.layout.flags.c_contiguous:
            return argument
        key = _identity(array)
        if key not in self._repacked:
            copy = packed_on_device(array)
            if copy is None:
                raise UsageError(f"{self._kernel}: parameter '{argument.name}' needs a contiguous array.")
            self._repacked[key] = (array, copy)
        if argument.writable:
            self._unpack[key] = None
        return argument._replace(array=self._repacked[key][1])

    def _refuse_tangles(self, arguments: Sequence[ArrayArgument]) -> None:
        """A strided array is packed into a copy, so writes through it and through an overlapping one would clash."""
        written = [argument for argument in arguments if argument.writable and argument.array.layout.flags.writeable]
        for one, other in itertools.combinations(written, 2):
            a, b = one.array, other.array
            if a.layout.flags.c_contiguous and b.layout.flags.c_contiguous:
                continue
            if _identity(a) != _identity(b) and a.overlaps(b):
                raise UsageError(
                    f"{self._kernel}: the arrays for '{one.name}' and '{other.name}' overlap, and are not both "
                    "contiguous. Pass a copy of one, or make its parameter const."
                )

    def _refuse_too_large(self, size: int) -> None:
        if 2 * size > _MACHINE_BYTES:
            largest = max(self._blocks, key=lambda block: block.region.size).members[0]
            raise UsageError(
                f"{self._kernel}: the arrays take {size / 1e9:,.1f} GB, most of it for '{largest.name}'. They are "
                f"copied, so they must fit in half of this machine's {_MACHINE_BYTES / 1e9:,.1f} GB."
            )


def _identity(array: Array) -> object:
    return array.address, array.layout.shape, array.layout.strides, array.dtype.itemsize


def _blocks(arguments: Sequence[ArrayArgument]) -> list[_Block]:
    contiguous: list[_Block] = []
    strided: dict[object, _Block] = {}
    for argument in sorted(arguments, key=lambda argument: (argument.array.on_device, argument.array.address)):
        array = argument.array
        block = _Block(array.address, array.address + array.layout.nbytes)
        previous = contiguous[-1] if contiguous else None
        if not array.layout.flags.c_contiguous:
            block = strided.setdefault(_identity(array), block)
        elif previous and block.start < previous.end and previous.members[0].array.on_device == array.on_device:
            previous.end = max(previous.end, block.end)
            if array.address != previous.members[0].array.address:
                previous.start -= previous.start % 16  # so that every view keeps the alignment it has here
            block = previous
        else:
            contiguous.append(block)
        block.members.append(argument)
    return [*contiguous, *strided.values()]
