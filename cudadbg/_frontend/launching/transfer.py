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

from cudadbg._errors import UsageError
from cudadbg._frontend.launching.arrays import Array, packed_on_device
from cudadbg._frontend.launching.signature import ArrayArgument, Signature
from cudadbg._target.launcher.client import Launcher
from cudadbg._target.launcher.messages import Pointer, Region

SHARED_FROM_BYTES = 4 << 20  # below this, copying is quicker than mapping
_ALIGNMENT = 256
_MACHINE_BYTES = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


@dataclass
class _Block:
    """Arguments that share memory, and so must share it on the device."""

    start: int
    end: int
    members: list[ArrayArgument] = field(default_factory=list)
    region: Region = field(default=Region(0, 0))


class Transfer:
    def __init__(self, signature: Signature, arguments: Sequence[ArrayArgument]) -> None:
        self._kernel, self._name_of = signature.info.name, signature.name_of
        self._repacked: dict[object, tuple[Array, Array]] = {}  # device arrays and their copies in C order
        self._sent: dict[int, NDArray[Any]] = {}  # what the device arrays behind const pointers held, by position
        self._in_fortran_order = [each.position for each in arguments if np.isfortran(each.array.layout)]
        arguments = [argument for argument in arguments if argument.array.layout.size]  # the rest are null pointers
        self._refuse_tangles(arguments)
        self._blocks = _blocks([self._contiguous_if_on_device(argument) for argument in arguments])

    def notes(self) -> list[str]:
        return [
            f"{self._kernel} sees the Fortran-ordered array for '{self._name_of(position)}' in C order, row by row. "
            "CuPy would pass its memory as it is, column by column; for that, pass its .T."
            for position in self._in_fortran_order
        ]

    def send(self, launcher: Launcher, *, may_share: bool) -> tuple[list[Region], list[Pointer]]:
        used = 0
        for block in self._blocks:
            size, first = block.end - block.start, block.members[0]
            # A packed copy behind a const pointer is unpacked only if it changed, which a mapping would hide.
            is_watched = self._original(first.array) is not None and all(each.is_const for each in block.members)
            if may_share and first.array.on_device and size >= SHARED_FROM_BYTES and not is_watched:
                from cudadbg._frontend.launching import device_memory

                if shared := device_memory.share(block.start, size):
                    block.region = Region(shared[1], size, shared[0])
                    continue
            block.region = Region(used, size)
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
                    if member.is_const and member.array.on_device:
                        self._sent[member.position] = self._staged(block, member.array).copy()
        return [block.region for block in self._blocks], pointers

    def receive(self) -> None:
        members = [(block, member) for block in self._blocks for member in block.members]
        copied = [(block, member) for block, member in members if block.region.handle is None]
        # Before anything is copied back, since arrays may overlap.
        changes = [
            (block, member, changed)
            for block, member in copied
            if (member.is_const or not member.array.layout.flags.writeable)
            and (changed := self._changes(block, member)) is not None
        ]
        for block, member, _ in changes:
            if not any(each.array.layout.flags.writeable for each in block.members):
                raise UsageError(
                    f"{self._kernel} wrote to parameter '{self._name_of(member.position)}', but its array is "
                    "read-only. Pass a copy."
                )
        for block, member in copied:
            if not member.is_const and member.array.layout.flags.writeable:
                self._copy_back(block, member.array)
        for block, member, changed in changes:
            if member.array.layout.flags.writeable:
                self._copy_back(block, member.array, changed)
        written = [member for _, member in members if not member.is_const] + [member for _, member, _ in changes]
        for array in {member.array.address: member.array for member in written}.values():
            if original := self._original(array):
                original.owner[...] = array.owner

    def _original(self, array: Array) -> Array | None:
        """The device array that this is a packed copy of."""
        return next((original for original, copy in self._repacked.values() if copy is array), None)

    def _bytes(self, block: _Block, array: Array) -> memoryview:
        at = block.region.offset + array.address - block.start
        return self._launcher.arena[at : at + array.layout.nbytes]

    def _staged(self, block: _Block, array: Array) -> NDArray[Any]:
        return np.ndarray(array.layout.shape, _raw(array).dtype, self._bytes(block, array))

    def _copy_out(self, block: _Block, array: Array) -> None:
        if array.on_device:
            from cudadbg._frontend.launching import device_memory

            device_memory.read(array.address, self._bytes(block, array))
        else:
            self._staged(block, array)[...] = _raw(array)

    def _copy_back(self, block: _Block, array: Array, where: NDArray[np.bool_] | bool = True) -> None:
        if array.on_device:
            from cudadbg._frontend.launching import device_memory

            device_memory.write(array.address, self._bytes(block, array))
        else:
            np.copyto(_raw(array), self._staged(block, array), where=where)

    def _changes(self, block: _Block, member: ArrayArgument) -> NDArray[np.bool_] | None:
        """Which elements the kernel changed, if any."""
        before = self._sent.get(member.position) if member.array.on_device else _raw(member.array)
        if before is None:
            return None
        changed = np.asarray(self._staged(block, member.array) != before)
        return changed if changed.any() else None

    def _contiguous_if_on_device(self, argument: ArrayArgument) -> ArrayArgument:
        array = argument.array
        if not array.on_device or array.layout.flags.c_contiguous:
            return argument
        key = _identity(array)
        if key not in self._repacked:
            copy = packed_on_device(array)
            if copy is None:
                name = self._name_of(argument.position)
                raise UsageError(f"{self._kernel}: parameter '{name}' needs a contiguous array.")
            self._repacked[key] = (array, copy)
        return argument._replace(array=self._repacked[key][1])

    def _refuse_tangles(self, arguments: Sequence[ArrayArgument]) -> None:
        """A strided array is packed into a copy, so writes through it and through an overlapping one would clash."""
        written = [each for each in arguments if not each.is_const and each.array.layout.flags.writeable]
        for one, other in itertools.combinations(written, 2):
            a, b = one.array, other.array
            if a.layout.flags.c_contiguous and b.layout.flags.c_contiguous:
                continue
            if _identity(a) != _identity(b) and a.overlaps(b):
                first, second = self._name_of(one.position), self._name_of(other.position)
                raise UsageError(
                    f"{self._kernel}: the arrays for '{first}' and '{second}' overlap, and are not both "
                    "contiguous. Pass a copy of one, or make its parameter const."
                )

    def _refuse_too_large(self, size: int) -> None:
        if 2 * size > _MACHINE_BYTES:
            largest = max(self._blocks, key=lambda block: block.region.size).members[0]
            name = self._name_of(largest.position)
            raise UsageError(
                f"{self._kernel}: the arrays take {size / 1e9:,.1f} GB, most of it for '{name}'. They are "
                f"copied, so they must fit in half of this machine's {_MACHINE_BYTES / 1e9:,.1f} GB."
            )


def _raw(array: Array) -> NDArray[Any]:
    """Its elements as bits, so that NaNs compare equal and a record's padding is copied too."""
    size = array.dtype.itemsize
    return array.layout.view(f"u{size}" if size in (1, 2, 4, 8) else f"V{size}")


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
