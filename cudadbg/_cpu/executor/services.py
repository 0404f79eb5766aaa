"""The library functions of device code: `printf`, `malloc`, `free` and `assert`."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import PurePath

from cudadbg._card import round_up
from cudadbg._cpu.dsl.language import lanes
from cudadbg._cpu.executor.address_space import AddressSpace
from cudadbg._cpu.executor.faults import thread_of
from cudadbg._cpu.executor.formatting import Template
from cudadbg._cpu.executor.jit import jit
from cudadbg._cpu.machine.memory import fail, locate
from cudadbg._cpu.machine.records import Machine, Service, Space, Trouble, Warp
from cudadbg._target.worker import Allocation, FaultKind

_HEAP_ALIGNMENT = 16
_STRING_STEP = 256
_CALL_NS = 5_000  # on the device's clock, for each lane


class _Faulted(Exception):
    """The native code has the details."""


class Services:
    def __init__(self, machine: Machine, memory: AddressSpace, on_print: Callable[[bytes], None]) -> None:
        self._machine, self._memory, self.on_print = machine, memory, on_print
        self._locate, self._fail = jit().function(locate), jit().function(fail)
        self.heap_limit = 8 << 20
        self._heap: dict[int, ctypes.Array[ctypes.c_char]] = {}
        self._heap_used = 0
        self.raised: tuple[FaultKind, str] | None = None
        self.assertions: list[tuple[int, str]] = []  # the lanes that have just failed one, each with its message
        self._warp, self._lane, self._site = Warp(0), 0, 0
        self._template = lru_cache(maxsize=256)(Template)
        self._arguments = machine.b
        self._printed: list[bytes] = []
        self._strings: dict[int, bytes] = {}  # those read for the warp that is being served
        self._handlers = {
            Service.PRINTF: self._print,
            Service.MALLOC: self._allocate,
            Service.FREE: self._free,
            Service.ASSERT: self._fail_assertion,
        }

    @property
    def holds_memory(self) -> bool:
        return bool(self._heap)

    def serve(self, service: Service, warp: Warp, mask: int, site: int) -> None:
        self._warp, self._site, results = warp, site, self._machine.a
        self._machine.clock += _CALL_NS * mask.bit_count()
        with contextlib.suppress(_Faulted):
            for self._lane in lanes(mask & warp.enabled):
                results[self._lane] = self._handlers[service](results[self._lane])
            if self.assertions:
                self._lane, message = self.assertions[0]
                self._raise("assert", message)
        if self._printed:
            self.on_print(b"".join(self._printed))
        self._printed.clear()
        self._strings.clear()

    def _print(self, text: int) -> int:
        if not text:
            return -1
        template, arguments = self._template(self._string(text)), self._arguments[self._lane]
        self._printed.append(template.format(lambda at, size: self._find(arguments + at, size), self._string))
        return len(template.arguments)

    def _allocate(self, size: int) -> int:
        room = round_up(max(size, 1), _HEAP_ALIGNMENT)
        if size < 0 or self._heap_used + room > self.heap_limit:
            return 0
        address = self._memory.reserve(room, _HEAP_ALIGNMENT)
        self._heap[address] = ctypes.create_string_buffer(room)
        self._heap_used += room
        self._memory.add(Allocation(address, size, "device"), ctypes.addressof(self._heap[address]), listed=False)
        return address

    def _free(self, address: int) -> int:
        if address in self._heap:
            self._memory.remove(address)
            self._heap_used -= len(self._heap.pop(address))
        elif address:
            self._raise("illegal-address", f"free() of {address:#x}, which malloc() did not return or is already freed")
        return 0

    def _fail_assertion(self, condition: int) -> int:
        machine, lane = self._machine, self._lane
        text, path, function = (os.fsdecode(self._string(at)) for at in (condition, machine.b[lane], machine.d[lane]))
        block, thread = (",".join(map(str, each)) for each in thread_of(self._warp, lane))
        place = f"{PurePath(path).name}:{machine.c[lane]}: {function}"
        self.assertions.append((lane, f"{place}: block: [{block}], thread: [{thread}] Assertion `{text}` failed."))
        return 0

    def _raise(self, kind: FaultKind, message: str) -> None:
        self.raised = kind, message
        self._fail(self._warp.address, 1 << self._lane, self._site, Trouble.RAISED)
        raise _Faulted

    def _find(self, address: int, size: int) -> int:
        at = self._locate(self._warp.address, self._lane, self._site, address, size << 8 | Space.GENERIC)
        if not at:
            raise _Faulted
        return at

    def _string(self, address: int, most: int = -1) -> bytes:
        if address in self._strings:
            return self._strings[address]
        text, entry = bytearray(), None
        while most < 0 or len(text) < most:
            at = address + len(text)
            if entry := self._memory.entry(at):
                offset = at - entry.allocation.address
                more = ctypes.string_at(entry.backing + offset, min(entry.allocation.size - offset, _STRING_STEP))
            else:
                more = ctypes.string_at(self._find(at, 1), 1)
            text += more
            if 0 in more:
                break
        found = bytes(text.partition(b"\0")[0])
        if entry and most < 0:  # and so not in local memory, where each lane has its own
            self._strings[address] = found
        return found
