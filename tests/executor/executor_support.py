"""Drives the executor directly, with NumPy arrays as device memory."""

import struct

import numpy as np

from cudadbg._cpu.cards import named_card
from cudadbg._cpu.executor import Executor
from cudadbg._target.worker import Allocation, Launch


class Device:
    def __init__(self, schedule="independent", card=None, cores=1):
        self.printed = []
        self.executor = Executor(named_card(card), schedule=schedule, on_print=self.printed.append, cores=cores)
        self._arrays = {}

    def address(self, array, kind="device"):
        if array.ctypes.data not in self._arrays:
            self._arrays[array.ctypes.data] = array
            self.executor.register(Allocation(array.ctypes.data, array.nbytes, kind))
        return array.ctypes.data

    def start(self, kernel, blocks, threads, *arguments, registers=32, **options):
        """Every parameter of the kernel must be 64 bits wide."""
        words = [self.address(each) if isinstance(each, np.ndarray) else each for each in arguments]
        parameters = struct.pack(f"<{len(words)}q", *words)
        launch = Launch(kernel.function.name, (blocks, 1, 1), (threads, 1, 1), parameters=parameters, **options)
        return self.executor.start(kernel, launch, registers=registers)

    def finish(self, seconds=2.0):
        """Whether every launch finished within that long on the device's clock."""
        executor = self.executor
        deadline = executor.now() + seconds
        while executor.busy and not executor.fault and executor.now() < deadline:
            executor.run(deadline - executor.now())
        return not executor.busy

    def run(self, *launch, seconds=2.0, **options):
        self.start(*launch, **options)
        return self.finish(seconds)
