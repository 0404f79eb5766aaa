"""The worker process: answers the launcher's calls with one device's driver."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import mmap
import os
import time
import traceback
from multiprocessing.connection import Connection
from pathlib import Path

from cudadbg._card import Card
from cudadbg._errors import CudadbgError
from cudadbg._options import Options
from cudadbg._target.checks import Checking
from cudadbg._target.launcher.driver import DRIVERS, Driver
from cudadbg._target.launcher.messages import Progress, Region, Request, SharingRefused
from cudadbg._target.worker import Allocation, Ending, Launch

# Smaller buffers are kept for the next launch, which often wants the same sizes. They are never reused for a smaller
# array, because the CPU device checks accesses against their bounds.
_KEPT_BYTES = 16 << 20
# Once the caller is gone, the supervisor ends this process. Under MPS it must stop a running kernel first.
_ORPHANED_S = 15.0


class Server:
    def __init__(self, connection: Connection, arena: int) -> None:
        self.connection, self._arena_file = connection, arena
        self._arena = memoryview(b"")
        self._spare: list[tuple[int, int]] = []  # size and address
        self._placed: list[tuple[Region, int]] = []
        self._shared: dict[bytes, int] = {}
        self._ending: Ending | None = None

    def open(self, card: Card, options: Options, scratch: Path) -> None:
        self.driver: Driver = importlib.import_module(DRIVERS[card.backend]).open_driver(card, options, scratch)
        self._checks = self.driver if isinstance(self.driver, Checking) else None

    def debug(self, plan: object) -> None:
        """Puts the next launch under the debugger. Only the CPU device has one."""
        self.driver.attach(self.connection, plan)  # type: ignore[attr-defined]

    def start(self, module: int, request: Request, arena_size: int, seconds: float) -> Progress:
        if len(self._arena) != arena_size:
            self._arena = memoryview(mmap.mmap(self._arena_file, arena_size))
        try:
            self._place(request.regions)
            parameters = bytearray(request.launch.parameters or b"")
            for at, region, offset in request.pointers:
                parameters[at : at + 8] = (self._placed[region][1] + offset).to_bytes(8, "little")
            self._module, self._ending = module, None
            self._launch = dataclasses.replace(request.launch, parameters=bytes(parameters))
            self.driver.launch(module, self._launch)
        except CudadbgError:
            self._release()
            raise
        return self.wait(seconds)

    def wait(self, seconds: float) -> Progress:
        if self._ending is None:
            self._ending = self.driver.wait(seconds)
            if self._ending is not None and self._ending.fault is None:
                for region, address in self._placed:
                    if region.handle is None:
                        self.driver.copy_out(address, self._arena[region.offset : region.offset + region.size])
                self._release()
        return Progress(self._ending, list(self.driver.notes()), self._checks.checkup() if self._checks else None)

    def describe(self) -> tuple[Launch, list[Allocation]]:
        """The launch with its real addresses, and what they point to."""
        buffers = [Allocation(address, region.size, "device") for region, address in self._placed]
        return self._launch, [*buffers, *self.driver.symbols(self._module)]

    def _place(self, regions: list[Region]) -> None:
        for region in regions:
            if region.handle is None:
                address = self._buffer(region.size)
                self._placed.append((region, address))
                self.driver.copy_in(address, self._arena[region.offset : region.offset + region.size])
            else:
                self._placed.append((region, self._mapping(region.handle) + region.offset))
        while self._spare:
            self.driver.free(self._spare.pop()[1])

    def _buffer(self, size: int) -> int:
        for index, (spare_size, _) in enumerate(self._spare):
            if spare_size == size:
                return self._spare.pop(index)[1]
        return self.driver.allocate(size)

    def _mapping(self, handle: bytes) -> int:
        if handle not in self._shared:
            address = self.driver.open_shared(handle)
            if address is None:
                raise SharingRefused
            self._shared[handle] = address
        return self._shared[handle]

    def _release(self) -> None:
        for region, address in self._placed:
            if region.handle is None and region.size <= _KEPT_BYTES:
                self._spare.append((region.size, address))
            elif region.handle is None:
                self.driver.free(address)
        self._placed.clear()
        # The owner may free its memory at any time, so a mapping cannot be kept for the next launch.
        while self._shared:
            self.driver.close_shared(self._shared.popitem()[1])


def main(link: int, arena: int) -> None:
    with contextlib.suppress(EOFError, OSError):
        _serve(Server(Connection(link), arena))
    time.sleep(_ORPHANED_S)
    os._exit(0)


def _serve(server: Server) -> None:
    connection = server.connection
    while True:
        number, method, arguments = connection.recv()
        try:
            reply = getattr(server if hasattr(server, method) else server.driver, method)(*arguments)
        except CudadbgError as error:
            reply = error
        except Exception:
            reply = RuntimeError(f"cudadbg's worker failed:\n{traceback.format_exc()}")
        connection.send((number, reply))
