"""Puts what the native code recorded about a fault into words."""

from __future__ import annotations

import ctypes
import mmap
from collections.abc import Iterator
from pathlib import PurePath

from cudadbg._cpu.dsl.language import Words
from cudadbg._cpu.executor.address_space import AddressSpace
from cudadbg._cpu.executor.launches import RunningLaunch
from cudadbg._cpu.executor.modules import USE_A_GPU
from cudadbg._cpu.machine.memory import SIZE_BITS, SPACE_BITS, WRITE
from cudadbg._cpu.machine.records import RANK_SHIFT, TABLE_ADDRESS, Machine, Space, Trouble, Warp
from cudadbg._errors import UnsupportedError
from cudadbg._probe import table
from cudadbg._ptx.model import Instruction
from cudadbg._ptx.names import variable_name
from cudadbg._target.worker import Allocation, Dim3, Fault, FaultKind

_NULL_PAGE = 1 << 16
_PLAIN: dict[int, tuple[FaultKind, str]] = {
    Trouble.TRAP: ("trap", "the thread ran a trap instruction"),
    Trouble.STACK_OVERFLOW: ("illegal-address", "the calls are nested too deeply for the thread's stack"),
    Trouble.BAD_TARGET: ("illegal-address", "a call through a pointer that is not a device function's"),
    Trouble.BAD_TEXTURE: ("illegal-address", "the texture or surface object does not exist"),
    Trouble.SURFACE_RANGE: ("illegal-address", "an access outside the surface"),
    Trouble.BAD_MBARRIER: ("trap", "more arrivals at an mbarrier than it expects, or it was never initialised"),
}
_FIXES: dict[int, str] = {
    Trouble.STACK_OVERFLOW: "check that the recursion ends. If it does, raise cudaLimitStackSize or use a loop.",
    Trouble.BAD_TARGET: "take the function's address, or construct the object, in device code.",
    Trouble.BAD_TEXTURE: "check that it was created without error, and is not yet destroyed.",
}


def thread_of(warp: Warp, lane: int) -> tuple[Dim3, Dim3]:
    """The block's index and the thread's."""
    ids, block = Words(warp.thread_ids), warp.block
    return (block.x, block.y, block.z), (ids[lane], ids[32 + lane], ids[64 + lane])


class FaultSite:
    def __init__(self, machine: Machine, memory: AddressSpace, running: RunningLaunch) -> None:
        self._machine, self._memory, self._running = machine, memory, running
        self._program, self._warp = running.kernel.program, machine.trouble_warp

    def refusal(self) -> UnsupportedError:
        what = self._running.kernel.refusals[self._machine.trouble_site]
        frames = self._frames()
        # The outermost line is the user's own, whatever headers the instruction came from.
        places = dict.fromkeys(f"line {line} of {PurePath(path).name}" for path, line in frames[-1:] + frames[:1])
        where = f", on {', through '.join(places)}" if places else f", in {self._running.launch.kernel}"
        return UnsupportedError(f"The CPU back end cannot run {what}{where}. {USE_A_GPU}")

    def fault(self, raised: tuple[FaultKind, str] | None) -> Fault:
        machine, address = self._machine, None
        if known := raised or _PLAIN.get(machine.trouble):
            kind, message = known
        else:
            address = machine.trouble_address % 2**64
            kind = "misaligned-address" if machine.trouble == Trouble.MISALIGNED else "illegal-address"
            message = self._access(address)
        block, thread = thread_of(self._warp, machine.trouble_lane)
        return Fault(
            kind, message, self._running.launch, self._frames(), True, block, thread, address, self._fix(address)
        )

    def _fix(self, address: int | None) -> str | None:
        machine, grid = self._machine, self._running.grid
        space = machine.trouble_access & SPACE_BITS
        if address is None:
            return _FIXES.get(machine.trouble)
        if space == Space.GLOBAL and address < _NULL_PAGE:
            return "check that the pointer was set, and that the cudaMalloc, malloc or new behind it succeeded."
        if space == Space.SHARED and grid.shared_end == grid.shared_start:
            return "give the launch the bytes of its `extern __shared__` array, as in <<<grid, block, bytes>>>."
        return None

    def _frames(self) -> tuple[tuple[str, int], ...]:
        found, files = [], self._program.library.module.files
        for instruction in self._call_chain():
            place = instruction.loc
            while place:
                found += [(files.get(place.file, ""), place.line)] if place.line else []
                place = place.inlined_at
        return tuple(found)

    def _call_chain(self) -> Iterator[Instruction]:
        machine = self._machine
        yield self._program.sites[machine.trouble_site]
        at = machine.trouble_frame
        while at:
            frame, piece = self._program.segments[Words(self._warp.registers + (at & 0xFFFFFFFF))[machine.trouble_lane]]
            assert piece.resumes
            yield piece.resumes
            at -= frame.size

    def _access(self, address: int) -> str:
        access, trouble = self._machine.trouble_access, self._machine.trouble
        size, space = access >> 8 & SIZE_BITS, access & SPACE_BITS
        article = "an" if str(size).startswith("8") or size in (11, 18) else "a"
        what = f"{article} {size:,}-byte {'write' if access & WRITE else 'read'}"
        if trouble == Trouble.ABSENT_BLOCK:
            return (
                f"{what} in the shared memory of block {(address >> RANK_SHIFT) - 1} of the cluster, which has exited"
            )
        where = self._in_global(address, size) if space == Space.GLOBAL else self._in_window(space, address, size)
        if trouble == Trouble.MISALIGNED:
            return f"{what} {where}, which is not aligned to {min(1 << (size - 1).bit_length(), 16)} bytes"
        return f"{what} {where}"

    def _in_window(self, space: int, address: int, size: int) -> str:
        offset = ctypes.c_int32(address).value
        if space == Space.LOCAL:
            return _relative(offset, size, self._warp.local_top, "the thread's {:,} bytes of local memory")
        if space == Space.PARAM:
            return _relative(offset, size, self._program.parameter_bytes, "the kernel's {:,} bytes of parameters")
        grid, owner = self._running.grid, "the block's"
        if 0 < offset >> RANK_SHIFT <= grid.cluster_blocks and grid.cluster_blocks > 1:
            offset, owner = offset & (1 << RANK_SHIFT) - 1, "another block's"
        total = grid.shared_end - grid.shared_start
        return _relative(offset - grid.shared_start, size, total, owner + " {:,} bytes of shared memory")

    def _in_global(self, address: int, size: int) -> str:
        if address < _NULL_PAGE:
            return "through a null pointer" + (f", at offset {address:,}" if address else "")
        live = [entry.allocation for entry in self._memory.neighbours(address)]
        live = [each for each in live if each.address != TABLE_ADDRESS and each.symbol != table.SYMBOL]
        nearest = min(live, key=lambda each: _distance(each, address), default=None)
        if not nearest or _distance(nearest, address):
            for freed in reversed(self._memory.freed):
                if not _distance(freed, address):
                    return f"at offset {address - freed.address:,} of {_describe(freed)} that was freed"
            # Pinned and managed buffers lie in mapped memory themselves, so an overrun of one stays in it.
            if _is_mapped(address) and (not nearest or _distance(nearest, address) > mmap.PAGESIZE):
                return "through a host pointer, which the device cannot use"
        if not nearest:
            return f"at {address:#x}, where nothing is allocated"
        return _relative(address - nearest.address, size, nearest.size, _describe(nearest).replace("{", "{{"))


def _relative(offset: int, size: int, total: int, what: str) -> str:
    what = what.format(total)
    if offset < 0:
        return f"{-offset:,} bytes before the start of {what}"
    if offset > total:
        return f"{offset - total:,} bytes past the end of {what}"
    if offset == total:
        return f"just past the end of {what}"
    return f"at offset {offset:,} of {what}" + (", running over its end" if offset + size > total else "")


def _distance(allocation: Allocation, address: int) -> int:
    return max(allocation.address - address, address - (allocation.address + allocation.size - 1), 0)


def _describe(allocation: Allocation) -> str:
    if allocation.symbol:
        return f"the {allocation.size:,}-byte variable {variable_name(allocation.symbol)}"
    kind = {"host": "pinned ", "managed": "managed "}.get(allocation.kind, "")
    return f"a {kind}buffer of {allocation.size:,} bytes"


def _is_mapped(address: int) -> bool:
    page = ctypes.c_void_p(address - address % mmap.PAGESIZE)
    return not ctypes.CDLL(None).mincore(page, ctypes.c_size_t(1), ctypes.create_string_buffer(1))
