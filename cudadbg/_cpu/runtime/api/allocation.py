"""Allocating and freeing memory of each kind, and asking about pointers."""

from __future__ import annotations

from typing import Literal

from cudadbg._card import round_up
from cudadbg._cpu import messages
from cudadbg._cpu.codes import Code, CudaFailure
from cudadbg._cpu.runtime.api import structs
from cudadbg._cpu.runtime.api.registry import implements, put, put_int, require, require_device, signed, struct_at
from cudadbg._cpu.runtime.context import Call
from cudadbg._cpu.runtime.device import Operation
from cudadbg._target.history import HostCall
from cudadbg._target.worker import Allocation

_PITCH = 512
_HOST_FLAGS = 7
_CPU_DEVICE, _NO_DEVICE = -1, -2
_MEMORY_TYPES = {"host": 1, "device": 2, "symbol": 2, "managed": 3}


def allocate(call: Call, size: int, kind: Literal["device", "host", "managed"] = "device") -> int:
    context = call.context
    try:
        address = context.memory.allocate(size, kind) if size else 0
    except CudaFailure:
        # Say so even to a program that checks: it would not have failed on the card.
        if size <= context.memory.left_on_card and not context.settings.get("machine too small"):
            context.settings["machine too small"] = True
            text = f"{call.name} was refused {size:,} bytes because the CPU back end has only this machine's memory."
            context.send(messages.Note(text))
        raise
    context.device.log.add(HostCall("allocation", call.name, address, size, offsets=context.stack()))
    return address


def _allocate_into(call: Call, result: int, size: int, kind: Literal["device", "host", "managed"]) -> int:
    put(result, 0)
    call.forbid_during_capture()
    put(result, address := allocate(call, size, kind))
    return address


@implements("cudaMalloc")
def malloc(call: Call, result: int, size: int) -> None:
    _allocate_into(call, result, size, "device")


@implements("cudaMallocManaged")
def malloc_managed(call: Call, result: int, size: int, flags: int) -> None:
    require(flags in (1, 2), "the flags must be cudaMemAttachGlobal or cudaMemAttachHost")
    _allocate_into(call, result, size, "managed")


@implements("cudaMallocHost", "cudaHostAlloc")
def malloc_host(call: Call, result: int, size: int, flags: int = 0) -> None:
    require(flags <= _HOST_FLAGS, "unknown flags")
    call.context.host_flags[_allocate_into(call, result, size, "host")] = flags


@implements("cudaMallocPitch")
def malloc_pitch(call: Call, result: int, pitch: int, width: int, height: int) -> None:
    put(pitch, round_up(width, _PITCH))
    _allocate_into(call, result, round_up(width, _PITCH) * height, "device")


@implements("cudaMalloc3D")
def malloc_3d(call: Call, result: int, width: int, height: int, depth: int) -> None:
    pitched = struct_at(result, structs.PitchedPointer)
    pitched.pitch, pitched.width, pitched.height = round_up(width, _PITCH), width, height
    _allocate_into(call, result, pitched.pitch * height * depth, "device")


def require_owned(call: Call, address: int, kinds: tuple[str, ...]) -> None:
    allocation = call.context.memory.owned.get(address)
    if allocation is None:
        raise CudaFailure(Code.InvalidValue, "the pointer is not the start of an allocation, or was freed already")
    other = "cudaFreeHost" if allocation.kind == "host" else "cudaFree"
    require(allocation.kind in kinds, f"that is {allocation.kind} memory, which {other} frees")


def freeing(call: Call, address: int) -> Operation:
    memory = call.context.memory

    def release() -> None:
        if address in memory.owned:
            memory.free(address)

    return Operation("marker", call.name, release)


@implements("cudaFree", "cudaFreeHost")
def free(call: Call, address: int) -> None:
    if address:
        kinds = ("host",) if call.name == "cudaFreeHost" else ("device", "managed")
        call.forbid_during_capture()
        require_owned(call, address, kinds)
        if address in call.context.memory.on_free:  # a pool takes its memory back without making the host wait
            device = call.context.device
            device.submit(freeing(call, address), 0, list(device.pending.values()))
            return
        call.wait_for_device()
        require_owned(call, address, kinds)  # another thread may have been waiting to free it too
        call.context.memory.free(address)
        call.context.host_flags.pop(address, None)


@implements("cudaHostRegister")
def host_register(call: Call, address: int, size: int, flags: int) -> None:
    context = call.context
    require(address and size, "the pointer or the size is zero")
    for other in context.executor.allocations():
        if other.address < address + size and address < other.address + other.size:
            code = Code.HostMemoryAlreadyRegistered if other.address in context.registered else Code.InvalidValue
            raise CudaFailure(code, "CUDA knows that memory already")
    context.executor.register(Allocation(address, size, "host"))
    context.registered[address] = flags


@implements("cudaHostUnregister")
def host_unregister(call: Call, address: int) -> None:
    require(address in call.context.registered, None, Code.HostMemoryNotRegistered)
    call.wait_for_device()
    if call.context.registered.pop(address, None) is not None:
        call.context.executor.unregister(address)


def _pinned(call: Call, address: int) -> Allocation:
    allocation = call.context.executor.find(address)
    if allocation is None or allocation.kind not in ("host", "managed"):
        raise CudaFailure(Code.InvalidValue, "the memory is not pinned")
    return allocation


@implements("cudaHostGetDevicePointer")
def host_device_pointer(call: Call, result: int, address: int, flags: int) -> None:
    _pinned(call, address)
    put(result, address)


@implements("cudaHostGetFlags")
def host_flags(call: Call, result: int, address: int) -> None:
    mapped = 2  # all pinned memory is, with unified addressing
    put_int(result, call.context.host_flags.get(_pinned(call, address).address, 0) | mapped)


@implements("cudaPointerGetAttributes")
def pointer_attributes(call: Call, result: int, address: int) -> None:
    attributes = struct_at(result, structs.PointerAttributes)
    allocation = call.context.executor.find(address)
    attributes.type = _MEMORY_TYPES[allocation.kind] if allocation else 0
    attributes.device = 0 if allocation else _NO_DEVICE
    attributes.on_device = address if allocation else 0
    attributes.on_host = 0 if allocation and allocation.kind in ("device", "symbol") else address


@implements("cudaMemGetInfo")
def memory_info(call: Call, free_bytes: int, total_bytes: int) -> None:
    for result, value in ((free_bytes, call.context.memory.available), (total_bytes, call.context.memory.total)):
        if result:
            put(result, value)


@implements("cudaGetSymbolAddress")
def symbol_address(call: Call, result: int, symbol: int) -> None:
    put(result, call.context.modules.variable(symbol).address)


@implements("cudaGetSymbolSize")
def symbol_size(call: Call, result: int, symbol: int) -> None:
    put(result, call.context.modules.variable(symbol).size)


def _require_managed(call: Call, address: int, size: int) -> None:
    allocation = call.context.executor.find(address)
    if allocation is None or allocation.kind != "managed":
        raise CudaFailure(Code.InvalidValue, "the memory is not managed")
    require(address + size <= allocation.address + allocation.size, "the range runs past the end of the allocation")


@implements("cudaMemPrefetchAsync", "cudaMemPrefetchAsync_v2")
def prefetch(call: Call, address: int, size: int, device: int, *flags_and_stream: int) -> None:
    if signed(device) != _CPU_DEVICE:
        require_device(device)
    _require_managed(call, address, size)
    call.enqueue(call.stream(flags_and_stream[-1]), Operation("marker", call.name))


@implements("cudaMemAdvise", "cudaMemAdvise_v2")
def advise(call: Call, address: int, size: int, advice: int, device: int) -> None:
    _require_managed(call, address, size)


@implements("cudaStreamAttachMemAsync")
def attach(call: Call, stream: int, address: int, size: int, flags: int) -> None:
    call.stream(stream)
    _require_managed(call, address, size)
