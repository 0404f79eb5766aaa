"""Registering kernels, launching them, and asking about them."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from math import prod

from cudadbg._cpu.codes import Code, CudaFailure
from cudadbg._cpu.runtime.api import structs
from cudadbg._cpu.runtime.api.registry import implements, put, put_int, require, signed, struct_at, words_at
from cudadbg._cpu.runtime.context import Call, Refusal
from cudadbg._cpu.runtime.device import Operation
from cudadbg._target.history import HostCall
from cudadbg._target.worker import Dim3, Launch

_MODULE_MARK = b"cudadbg-module:"  # what the build puts in place of each fat binary
_COOPERATIVE, _CLUSTER = 2, 4
_SHARED_UNIT = 128
# Cache policy, scheduling, priority, fence domains and leave to start early: a launch is right without them.
SPEED_HINTS = frozenset({0, 1, 3, 5, 6, 8, 9, 10, 11, 14, 16})
_MAX_DYNAMIC_SHARED, _CARVEOUT, _CLUSTER_WIDTH, _LARGE_CLUSTERS, _CLUSTER_POLICY = 8, 9, 11, 14, 15


@implements("__cudaRegisterFatBinary", needs_device=False)
def register_module(call: Call, wrapper: int) -> int:
    mark = ctypes.string_at(words_at(wrapper, 2)[1])
    if not mark.startswith(_MODULE_MARK):
        raise Refusal("a library with device code that was built elsewhere")
    return int(mark.removeprefix(_MODULE_MARK)) + 1


@implements("__cudaRegisterFunction", needs_device=False)
def register_kernel(call: Call, module: int, address: int, _: int, name: int) -> None:
    call.context.modules.kernel_names[address] = (module - 1, ctypes.string_at(name).decode())


@implements("__cudaRegisterVar", needs_device=False)
def register_variable(call: Call, module: int, address: int, _: int, name: int) -> None:
    call.context.modules.variable_names[address] = (module - 1, ctypes.string_at(name).decode())


@implements("__cudaRegisterManagedVar", needs_device=False)
def register_managed(call: Call, module: int, pointer: int, _: int, name: int) -> None:
    call.context.modules.add_managed(pointer, module - 1, ctypes.string_at(name).decode())


def dim3(sizes: Sequence[int]) -> Dim3:
    return sizes[0], sizes[1], sizes[2]


def kernel_operation(
    call: Call,
    address: int,
    grid: Dim3,
    block: Dim3,
    arguments: int,
    shared: int,
    cluster: Dim3 | None = None,
    cooperative: bool = False,
) -> Operation:
    function = call.context.modules.function(address)
    kernel = function.kernel
    if "Graph" not in call.name:
        call.kernel = function.name
    parameters = bytearray(kernel.parameter_bytes)
    for (offset, size), value in zip(kernel.parameters, words_at(arguments, len(kernel.parameters)), strict=True):
        parameters[offset : offset + size] = ctypes.string_at(value, size)
    launch = Launch(function.symbol, grid, block, cluster or function.cluster, shared, cooperative, bytes(parameters))
    try:
        function.check(launch)
    except CudaFailure as failure:
        if failure.code == Code.InvalidConfiguration and call.context.job.version >= 13000:
            failure.code = Code.InvalidValue
        raise
    logged = HostCall("launch", call.name, offsets=call.context.stack(), kernel=launch.kernel)
    return Operation("kernel", call.name, function=function, launch=launch, logged=logged)


@implements("cudaLaunchKernel", "__cudaLaunchKernel", "cudaLaunchCooperativeKernel")
def launch_kernel(call: Call, address: int, *rest: int) -> None:
    arguments, shared, stream = rest[6:]
    call.name = call.name.lstrip("_")
    cooperative = call.name == "cudaLaunchCooperativeKernel"
    operation = kernel_operation(call, address, dim3(rest), dim3(rest[3:]), arguments, shared, None, cooperative)
    call.enqueue(call.stream(stream), operation)


def _attributes(configuration: structs.LaunchConfiguration) -> tuple[Dim3 | None, bool]:
    """The cluster's size, and whether the launch is cooperative."""
    cluster, cooperative = None, False
    for index in range(configuration.attribute_count):
        at = configuration.attributes + index * ctypes.sizeof(structs.LaunchAttribute)
        attribute = struct_at(at, structs.LaunchAttribute)
        if attribute.id == _CLUSTER:
            cluster = dim3(attribute.values)
        elif attribute.id == _COOPERATIVE:
            cooperative = bool(attribute.values[0])
        elif attribute.id not in SPEED_HINTS:
            raise Refusal(f"a launch with the cudaLaunchAttributeID {attribute.id}")
    return cluster, cooperative


@implements("cudaLaunchKernelExC")
def launch_configured(call: Call, configuration: int, address: int, arguments: int) -> None:
    asked = struct_at(configuration, structs.LaunchConfiguration)
    call.name = "cudaLaunchKernelEx"
    operation = kernel_operation(
        call, address, dim3(asked.grid), dim3(asked.block), arguments, asked.shared, *_attributes(asked)
    )
    call.enqueue(call.stream(asked.stream), operation)


@implements("cudaGetKernel", "cudaGetFuncBySymbol")
def kernel_handle(call: Call, result: int, address: int) -> None:
    call.context.modules.function(address)
    put(result, address)


@implements("cudaFuncGetName")
def function_name(call: Call, result: int, address: int) -> None:
    put(result, ctypes.addressof(call.context.modules.function(address).c_symbol))


@implements("cudaFuncGetAttributes")
def function_attributes(call: Call, result: int, address: int) -> None:
    function, attributes = call.context.modules.function(address), struct_at(result, structs.FunctionAttributes)
    ctypes.memset(result, 0, ctypes.sizeof(attributes))
    attributes.shared, attributes.local = function.static_shared, function.kernel.local_bytes
    attributes.max_threads, attributes.registers = function.max_threads, function.registers
    attributes.ptx_version = call.context.modules.architecture(address)
    attributes.binary_version = function.card.capability
    attributes.max_dynamic_shared, attributes.carveout = function.max_dynamic_shared, function.carveout
    attributes.needs_cluster = "explicitcluster" in function.kernel.directives
    attributes.cluster[:] = function.cluster or (0, 0, 0)
    attributes.large_clusters = function.large_clusters


@implements("cudaFuncSetAttribute")
def set_function_attribute(call: Call, address: int, attribute: int, word: int) -> None:
    function, value = call.context.modules.function(address), signed(word)
    if attribute == _MAX_DYNAMIC_SHARED:
        function.allow_dynamic_shared(value)
    elif attribute == _CARVEOUT:
        require(-1 <= value <= 100, "the carveout is a percentage")
        function.carveout = value
    elif attribute == _LARGE_CLUSTERS:
        function.large_clusters = bool(value)
    elif 0 <= (axis := attribute - _CLUSTER_WIDTH) < 3:
        sizes = list(function.cluster or (1, 1, 1))
        sizes[axis] = value
        function.cluster = dim3(sizes)
    else:
        require(attribute == _CLUSTER_POLICY, f"attribute {attribute} cannot be set")


@implements("cudaFuncSetCacheConfig", "cudaFuncSetSharedMemConfig")
def set_function_preference(call: Call, address: int, preference: int) -> None:
    call.context.modules.function(address)


@implements("cudaOccupancyMaxActiveBlocksPerMultiprocessor", "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags")
def occupancy(call: Call, result: int, address: int, threads: int, shared: int, flags: int = 0) -> None:
    function = call.context.modules.function(address)
    require(signed(threads) > 0, "the block size is not positive")
    put_int(result, function.blocks_per_sm(threads, shared))


@implements("cudaOccupancyAvailableDynamicSMemPerBlock")
def available_shared(call: Call, result: int, address: int, blocks: int, threads: int) -> None:
    function = call.context.modules.function(address)
    require(signed(threads) > 0 and 0 < signed(blocks) <= function.blocks_per_sm(threads, 0), "that many never fit")
    # Like the real call, this overlooks the kilobyte that is reserved for each block.
    share = function.card.shared_per_sm // blocks // _SHARED_UNIT * _SHARED_UNIT
    put(result, min(function.max_dynamic_shared, share - function.static_shared))


@implements("cudaOccupancyMaxPotentialClusterSize")
def largest_cluster(call: Call, result: int, address: int, configuration: int) -> None:
    function, asked = call.context.modules.function(address), struct_at(configuration, structs.LaunchConfiguration)
    require(prod(_attributes(asked)[0] or ()) <= function.max_cluster, None, Code.InvalidClusterSize)
    put_int(result, prod(function.cluster) if function.cluster else function.max_cluster)


@implements("cudaOccupancyMaxActiveClusters")
def active_clusters(call: Call, result: int, address: int, configuration: int) -> None:
    function, asked = call.context.modules.function(address), struct_at(configuration, structs.LaunchConfiguration)
    size = prod(_attributes(asked)[0] or function.cluster or (0,))
    require(0 < size <= function.max_cluster and prod(asked.block), None, Code.InvalidClusterSize)
    put_int(result, function.blocks_per_sm(prod(asked.block), asked.shared) * function.card.sms // size)
