"""Matches the host's kernels and variables to those in the PTX."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from cudadbg._artifacts import ProbedModule
from cudadbg._card import Card
from cudadbg._cpu.codes import Code, CudaFailure
from cudadbg._cpu.functions import Function
from cudadbg._target.worker import Allocation

if TYPE_CHECKING:
    from cudadbg._cpu.executor import Executor


_SMALL = 20_000  # instructions


class Modules:
    def __init__(self, probed: Sequence[ProbedModule], executor: Executor, card: Card) -> None:
        self._probed, self._executor, self._card = probed, executor, card
        self._loaded = [executor.load(module.ptx) for module in probed]
        # The module and PTX name of each address on the host.
        self.kernel_names: dict[int, tuple[int, str]] = {}
        self.variable_names: dict[int, tuple[int, str]] = {}
        self._managed_pointers: list[int] = []
        self._functions: dict[int, Function] = {}
        self._used = False

    def add_managed(self, pointer: int, module: int, name: str) -> None:
        """The host reaches a `__managed__` variable through a pointer."""
        address = self._loaded[module].variables[name].address
        ctypes.c_uint64.from_address(pointer).value = address
        self.variable_names[pointer] = self.variable_names[address] = (module, name)
        self._managed_pointers.append(pointer)

    def function(self, address: int) -> Function:
        if address not in self._functions:
            if address not in self.kernel_names:
                raise CudaFailure(Code.InvalidResourceHandle, "the function is not a kernel")
            module, symbol = self.kernel_names[address]
            info = self._probed[module].kernels.get(symbol)
            self._functions[address] = Function(self._card, self._loaded[module].kernel(symbol), symbol, info)
        self._used = True
        return self._functions[address]

    def compile_all(self) -> None:
        """As far as they are small. Larger ones are mostly a library's code that never runs."""
        functions = [
            (module, each) for module in self._loaded for each in module.library.functions.values() if each.is_kernel
        ]
        for module, function in functions if sum(len(each.instructions) for _, each in functions) < _SMALL else ():
            module.kernel(function.name).compile_all()

    def address_of(self, function: Function) -> int:
        return next(address for address, each in self._functions.items() if each is function)

    def variable(self, address: int) -> Allocation:
        module, name = self.variable_names.get(address, (0, ""))
        if not name or name not in self._loaded[module].variables:
            raise CudaFailure(Code.InvalidSymbol, "pass the `__device__` or `__constant__` variable itself")
        self._used = True
        return self._loaded[module].variables[name]

    def architecture(self, address: int) -> int:
        """What the kernel was compiled for: 90 for sm_90a. CUB chooses its block sizes by it."""
        target = re.search(r"^\s*\.target\s+sm_(\d+)", self._probed[self.kernel_names[address][0]].ptx, re.M)
        assert target
        return int(target[1])

    def reset(self) -> None:
        """Gives variables their first values again."""
        self._functions.clear()
        if not self._used and not self._managed_pointers:
            return
        for module in self._loaded:
            self._executor.unload(module)
        self._loaded = [self._executor.load(module.ptx) for module in self._probed]
        pointers, self._managed_pointers, self._used = self._managed_pointers, [], False
        for pointer in pointers:
            self.add_managed(pointer, *self.variable_names[pointer])
