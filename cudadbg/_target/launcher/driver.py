"""What a device provides so that kernels can be launched on it from Python.

A driver lives in the worker process and is called from that process's main thread, one call at a time. The module
named in DRIVERS has `open_driver(card: Card, options: Options, scratch: Path) -> Driver`, which is called before
anything else there touches CUDA. `scratch` is a folder that is removed with the worker.

There is one launch at a time. After a hang, a fault or an interrupt the worker is killed, so a driver never has to
stop a kernel or recover. Device `printf` text goes to the process's own stdout, and must have been written by the
time `wait` returns. A CudadbgError that a method raises reaches the user as it is.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from cudadbg._artifacts import KernelLibrary
from cudadbg._target.worker import Allocation, Ending, Launch

DRIVERS = {"gpu": "cudadbg._gpu.driver", "cpu": "cudadbg._cpu.driver"}


class Driver(Protocol):
    # Called only while no kernel runs.

    def load(self, library: KernelLibrary) -> int:
        """Loads a module, points it at the progress table and returns a handle. Modules may share kernel names."""

    def unload(self, module: int) -> None: ...

    def allocate(self, size: int) -> int:
        """Device memory, aligned to 256 bytes. `size` is positive. Raises UsageError if there is not enough."""

    def free(self, address: int) -> None: ...

    def copy_in(self, address: int, data: memoryview) -> None:
        """The next launch must see the data. `data` stays valid and unchanged until that launch has ended."""

    def copy_out(self, address: int, into: memoryview) -> None: ...

    def open_shared(self, handle: bytes) -> int | None:
        """Maps another process's allocation by its CUDA IPC handle. None if this device cannot."""

    def close_shared(self, address: int) -> None: ...

    def clear_table(self) -> None:
        """Zeroes the progress table. Called after a launch in which the watchdog wrote to it."""

    def launch(self, module: int, launch: Launch) -> None:
        """Starts a kernel and returns at once. Raises UsageError, with the reason, if the device refuses it.

        `launch.parameters` is complete. Dynamic shared memory above 48 KB is opted in to by the driver.
        """

    # Called while a kernel runs, or after it has faulted. They mean what they do in `Worker`, and must not block.

    def wait(self, seconds: float) -> Ending | None:
        """`Ending(0)` once the launch has finished, `Ending(None, fault)` if it faulted. Not called again after either.

        A launch is first waited for once, briefly, and most end there: that path should be as quick as it can be.
        """

    def now(self) -> float: ...

    def read_table(self, offset: int, size: int) -> NDArray[np.uint8] | None: ...

    def write_table(self, offset: int, data: bytes) -> bool: ...

    def runnable_lanes(self) -> NDArray[np.bool_] | None: ...

    def symbols(self, module: int) -> Sequence[Allocation]:
        """The module's `__device__` and `__constant__` variables. The launcher knows the other allocations."""

    def read_memory(self, address: int, size: int) -> bytes | None: ...

    def notes(self) -> Sequence[str]:
        """Anything worth telling that has come up since the last call. Called after every launch, so keep it cheap."""
