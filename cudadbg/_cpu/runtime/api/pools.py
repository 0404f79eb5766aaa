"""Stream-ordered allocation. A pool keeps no freed memory, so it is only a record of settings and use."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass, field

from cudadbg._cpu.codes import Code
from cudadbg._cpu.runtime.api.allocation import allocate, freeing, require_owned
from cudadbg._cpu.runtime.api.registry import implements, put, put_int, require, require_device
from cudadbg._cpu.runtime.context import Call
from cudadbg._cpu.runtime.device import Operation

_THRESHOLD, _RESERVED, _MOST_RESERVED, _USED, _MOST_USED = range(4, 9)


@dataclass
class Pool:
    settings: dict[int, int] = field(default_factory=dict)
    used: int = 0
    most_used: int = 0


def _default(call: Call) -> int:
    settings = call.context.settings
    if "default pool" not in settings:
        settings["default pool"] = call.context.keep(Pool())
    return settings["default pool"]


def _current(call: Call) -> int:
    return call.context.settings.get("pool") or _default(call)


def _pool(call: Call, handle: int) -> Pool:
    return call.context.find(handle, Pool, Code.InvalidValue)


@implements("cudaMallocFromPoolAsync")
def malloc_from_pool(call: Call, result: int, size: int, handle: int, stream_handle: int) -> None:
    pool, stream = _pool(call, handle), call.stream(stream_handle)
    put(result, 0)
    put(result, address := allocate(call, size))
    if stream.capture:
        call.enqueue(stream, Operation("marker", call.name))
    elif address:

        def give_back() -> None:
            pool.used -= size

        pool.used += size
        pool.most_used = max(pool.most_used, pool.used)
        call.context.memory.on_free[address] = give_back


@implements("cudaMallocAsync")
def malloc_async(call: Call, result: int, size: int, stream: int) -> None:
    malloc_from_pool(call, result, size, _current(call), stream)


@implements("cudaFreeAsync")
def free_async(call: Call, address: int, stream: int) -> None:
    if address:
        queue = call.stream(stream)
        require_owned(call, address, ("device",))
        # A graph's memory keeps its address from one launch to the next.
        call.enqueue(queue, Operation("marker", call.name) if queue.capture else freeing(call, address))


@implements("cudaMemPoolCreate")
def create(call: Call, result: int, properties: int) -> None:
    require(properties, "the pointer to the properties is null")
    put(result, call.context.keep(Pool()))


@implements("cudaMemPoolDestroy")
def destroy(call: Call, handle: int) -> None:
    _pool(call, handle)
    require(handle != _default(call), "the default pool cannot be destroyed")
    if handle == _current(call):
        del call.context.settings["pool"]
    call.context.drop(handle)


@implements("cudaDeviceGetDefaultMemPool", "cudaDeviceGetMemPool")
def device_pool(call: Call, result: int, device: int) -> None:
    require_device(device)
    put(result, _default(call) if "Default" in call.name else _current(call))


@implements("cudaDeviceSetMemPool")
def set_device_pool(call: Call, device: int, handle: int) -> None:
    require_device(device)
    _pool(call, handle)
    call.context.settings["pool"] = handle


@implements("cudaMemPoolSetAttribute")
def set_attribute(call: Call, handle: int, attribute: int, value: int) -> None:
    pool = _pool(call, handle)
    require(value, "the pointer to the value is null")
    if attribute in (_MOST_RESERVED, _MOST_USED):
        pool.most_used = pool.used
    else:
        require(1 <= attribute <= _THRESHOLD, f"attribute {attribute} cannot be set")
        kind = ctypes.c_uint64 if attribute == _THRESHOLD else ctypes.c_int32
        pool.settings[attribute] = kind.from_address(value).value


@implements("cudaMemPoolGetAttribute")
def get_attribute(call: Call, handle: int, attribute: int, result: int) -> None:
    pool = _pool(call, handle)
    require(1 <= attribute <= _MOST_USED, f"there is no attribute {attribute}")
    if attribute < _THRESHOLD:
        put_int(result, pool.settings.get(attribute, 1))
    elif attribute == _THRESHOLD:
        put(result, pool.settings.get(attribute, 0))
    else:
        put(result, pool.used if attribute in (_RESERVED, _USED) else pool.most_used)


@implements("cudaDeviceGraphMemTrim")
def trim_graph_memory(call: Call, device: int) -> None:
    """Freed memory is never kept back here."""


@implements("cudaMemPoolTrimTo")
def trim(call: Call, handle: int, size: int) -> None:
    _pool(call, handle)
