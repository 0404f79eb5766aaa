"""Where a script's arrays lie inside the large allocations that PyTorch and CuPy share out among them.

Taken as one buffer, a store to any of them might answer a poll of any other, which would hide hangs and blur causes.
The script notes each array in shared memory, under the pointer that a kernel gets. Two pointers can meet in one slot,
and the array that loses stays part of its allocation.
"""

from __future__ import annotations

import functools
import mmap
import os
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence

from cudadbg._target.worker import Allocation

VARIABLE = "CUDADBG_ARRAYS"  # holds the path of the shared memory
_SLOT = struct.Struct("QQQ")  # the pointer, and its array's address and size
_SLOTS = 65521  # a prime, since pointers are aligned
SIZE = _SLOTS * _SLOT.size


def note_array(pointer: int, address: int, size: int) -> None:
    """Call it in the script. A size of 0 forgets the array."""
    _SLOT.pack_into(_script_table(), pointer % _SLOTS * _SLOT.size, pointer, address, size)


@functools.cache
def _script_table() -> mmap.mmap:
    with open(os.environ[VARIABLE], "r+b") as file:
        return mmap.mmap(file.fileno(), SIZE)


def arrays_of(table: mmap.mmap, parameters: bytes) -> Iterator[tuple[int, int]]:
    """The start and end of each noted array that a launch has as an argument."""
    for (word,) in struct.iter_unpack("Q", parameters[: len(parameters) // 8 * 8]):
        pointer, address, size = _SLOT.unpack_from(table, word % _SLOTS * _SLOT.size)
        if pointer == word and address <= word < address + size:
            yield address, address + size


def divided(allocations: Sequence[Allocation], arrays: Iterable[tuple[int, int]]) -> Iterator[Allocation]:
    """With each array as an allocation of its own. Arrays that overlap stay together."""
    edges: list[int] = []
    for start, end in sorted(arrays):
        if edges and start < edges[-1]:
            edges[-1] = max(edges[-1], end)
        else:
            edges += [start, end]
    for whole in allocations:
        start, end = whole.address, whole.address + whole.size
        for stop in dict.fromkeys([*edges[bisect_right(edges, start) : bisect_left(edges, end)], end]):
            yield Allocation(start, stop - start, whole.kind, whole.symbol)
            start = stop
