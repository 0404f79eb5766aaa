"""Choosing the device, asking about it, and its settings."""

from __future__ import annotations

import contextlib
import ctypes

from cudadbg._card import round_up
from cudadbg._cpu.cards import model_of
from cudadbg._cpu.codes import Code, CudaFailure
from cudadbg._cpu.runtime.api.registry import implements, put, put_int, require, require_device, signed
from cudadbg._cpu.runtime.api.streams import HIGHEST_PRIORITY
from cudadbg._cpu.runtime.attributes import device_attributes
from cudadbg._cpu.runtime.context import Call

_STACK, _HEAP = 0, 2
# Stack, printf buffer, heap, depth and count of launches from the device, L2 fetch size, persisting L2.
_DEFAULT_LIMITS = (1024, 8_650_752, 8 << 20, 2, 2048, 64, 0)
_MAP_HOST = 8
_LARGEST_PREFERENCE = {"cudaSetDeviceFlags": 0xFF, "cudaDeviceSetCacheConfig": 3, "cudaDeviceSetSharedMemConfig": 2}


@implements("cudaGetDeviceCount", needs_device=False)
def device_count(call: Call, result: int) -> None:
    put_int(result, 1)


@implements("cudaGetDevice", "cudaChooseDevice", needs_device=False)
def current_device(call: Call, result: int, wishes: int = 0) -> None:
    put_int(result, 0)


@implements("cudaSetDevice", "cudaInitDevice", needs_device=False)
def set_device(call: Call, device: int, *flags: int) -> None:
    require_device(device)


@implements("cudaDriverGetVersion", "cudaRuntimeGetVersion", needs_device=False)
def version(call: Call, result: int) -> None:
    put_int(result, call.context.job.version)


@implements("cudaDeviceGetAttribute", needs_device=False)
def attribute(call: Call, result: int, which: int, device: int) -> None:
    require_device(device)
    attributes = device_attributes(call.context.card)
    require(which in attributes, f"there is no attribute {which}")
    put_int(result, attributes[which])


@implements("cudaGetDeviceProperties", needs_device=False)
def properties(call: Call, name: int, memory: int, attributes: int, device: int) -> None:
    """`calls.cpp` sorts the attributes into the struct."""
    card = call.context.card
    require_device(device)
    put(memory, model_of(card).memory)
    ctypes.memmove(name, card.name.encode(), len(card.name))
    for which, value in device_attributes(card).items():
        put_int(attributes + 4 * which, value)


@implements("cudaDeviceGetPCIBusId", needs_device=False)
def bus_id(call: Call, result: int, room: int, device: int) -> None:
    require_device(device)
    require(result and signed(room) > 0, "there is no room for the answer")
    text = b"0000:00:00.0"[: room - 1] + b"\0"
    ctypes.memmove(result, text, len(text))


@implements("cudaDeviceCanAccessPeer", needs_device=False)
def can_access_peer(call: Call, result: int, device: int, peer: int) -> None:
    require_device(device)
    require_device(peer)
    put_int(result, 0)


@implements("cudaDeviceEnablePeerAccess", "cudaDeviceDisablePeerAccess")
def peer_access(call: Call, peer: int, flags: int = 0) -> None:
    require(False, "there is no other device", Code.InvalidDevice)


@implements("cudaDeviceGetStreamPriorityRange")
def priority_range(call: Call, least: int, greatest: int) -> None:
    for result, value in ((least, 0), (greatest, HIGHEST_PRIORITY)):
        if result:
            put_int(result, value)


@implements("cudaDeviceSetLimit")
def set_limit(call: Call, limit: int, value: int) -> None:
    context = call.context
    require(limit < len(_DEFAULT_LIMITS), f"there is no limit {limit}")
    if limit == _STACK:
        require(value <= 512 << 10, "a thread's stack cannot be over 512 KiB")
        value = round_up(value, 16)
        if value > context.executor.stack_limit:
            call.wait_for_device()
        context.executor.stack_limit = value
    elif limit == _HEAP:
        require(value <= context.memory.left_on_card, "the card has less memory than that", Code.MemoryAllocation)
        context.executor.heap_limit = value
    context.settings["limit", limit] = value


@implements("cudaDeviceGetLimit")
def get_limit(call: Call, result: int, limit: int) -> None:
    require(limit < len(_DEFAULT_LIMITS), f"there is no limit {limit}")
    put(result, call.context.settings.get(("limit", limit), _DEFAULT_LIMITS[limit]))


@implements(*_LARGEST_PREFERENCE)
def set_preference(call: Call, value: int) -> None:
    require(value <= _LARGEST_PREFERENCE[call.name], f"{value} is not one of its choices")
    call.context.settings[call.name.replace("Set", "Get")] = value


@implements("cudaGetDeviceFlags")
def device_flags(call: Call, result: int) -> None:
    put_int(result, call.context.settings.get(call.name, 0) | _MAP_HOST)


@implements("cudaDeviceGetCacheConfig")
def cache_preference(call: Call, result: int) -> None:
    put_int(result, call.context.settings.get(call.name, 0))


@implements("cudaDeviceGetSharedMemConfig")
def bank_size(call: Call, result: int) -> None:
    four_bytes = 1
    put_int(result, four_bytes)


@implements("cudaProfilerStart", "cudaProfilerStop", "cudaCtxResetPersistingL2Cache")
def no_effect(call: Call) -> None:
    """There is no profiler, and no cache."""


@implements("cudaDeviceReset", needs_device=False)
def reset(call: Call) -> None:
    with contextlib.suppress(CudaFailure):
        call.wait_for_device()
    if call.context.executor.fault:
        return  # the run ends here, and the report needs the memory as it was
    call.context.reset()
    call.context.executor.stack_limit, call.context.executor.heap_limit = (
        _DEFAULT_LIMITS[_STACK],
        _DEFAULT_LIMITS[_HEAP],
    )
