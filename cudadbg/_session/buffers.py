"""Copies a stopped launch's argument buffers and `__device__` variables."""

from __future__ import annotations

from cudadbg._ptx.names import variable_name
from cudadbg._report.model import Buffer
from cudadbg._state.arguments import Arguments

MOST_BYTES_EACH = 16 << 20
MOST_BYTES = 64 << 20


def copy_buffers(arguments: Arguments) -> list[Buffer]:
    memory, kernel = arguments.memory, arguments.kernel
    wanted = [
        (parameter.name, parameter.element, address, buffer.address + buffer.size - address)
        for parameter, address in arguments.pointers()
        if (buffer := memory.holding(address))
    ]
    wanted += [
        (variable_name(symbol), kernel.symbols.variable_element(symbol), each.address, each.size)
        for symbol, each in memory.symbols.items()
        if symbol in kernel.plan.module.variables
        and (not symbol.startswith(("$", "__", "_ZN")) or kernel.symbols.is_users(symbol))
    ]
    buffers, left = {}, MOST_BYTES
    for name, element, address, size in sorted(wanted, key=lambda each: each[3]):
        data = memory.read(address, min(size, MOST_BYTES_EACH, left)) if left else b""
        if data is not None:
            left -= len(data)
            buffers[name] = Buffer(name, element or "uint8", size, data, address)
    return [buffers[name] for name in dict.fromkeys(each[0] for each in wanted) if name in buffers]
