"""Goes through a journal on a device of its own, whose code tells a listener what it does."""

from __future__ import annotations

import ctypes
from collections.abc import Callable

from cudadbg._cpu.executor.address_space import Pages
from cudadbg._cpu.executor.executor import Executor
from cudadbg._cpu.executor.journal import Added, Bound, Ran, Removed, Started, Step, Written
from cudadbg._cpu.executor.modules import Kernel
from cudadbg._probe import table


class Rerun:
    """Nothing that it does is seen outside: it has its own memory, and what its kernels print is dropped."""

    def __init__(self, original: Executor, listener: Callable[..., object], state: int) -> None:
        self.executor = Executor(original.card, schedule=original.schedule, seed=original.seed, on_print=lambda _: None)
        self.executor.journal.close()
        self.executor.listen(listener, state)
        self._pages: dict[int, Pages] = {}
        self._kernels: dict[Kernel, Kernel] = {}

    def take(self, step: Step) -> None:
        executor = self.executor
        match step:
            case Added(allocation):
                self._pages[allocation.address] = pages = Pages(allocation.size)
                executor.register(allocation, pages.address)
            case Removed(address):
                executor.unregister(address)
                self._pages.pop(address, None)
            case Written(address, data, times) if at := executor.backing(address, len(data) * times):
                if len(data) == 1:
                    ctypes.memset(at, data[0], times)
                else:
                    ctypes.memmove(at, data * times, len(data) * times)
            case Bound(handle, texture):
                executor.create_texture(texture, handle)
            case Started():
                if step.kernel not in self._kernels:
                    self._kernels[step.kernel] = step.kernel.telling(executor.backing)
                executor.resume(step, self._kernels[step.kernel])
            case Ran(clock, seconds, control):
                executor.write_table(table.CONTROL_AT, control)
                executor.advance(clock / 1e9 - executor.now())
                executor.run(seconds)
