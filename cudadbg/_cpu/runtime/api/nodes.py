"""Adding each kind of node to a graph, and changing it."""

from __future__ import annotations

import ctypes
from collections.abc import Callable

from cudadbg._cpu.codes import Code, CudaFailure
from cudadbg._cpu.runtime.api import structs
from cudadbg._cpu.runtime.api.copies import Place, fill, linear_copy
from cudadbg._cpu.runtime.api.graphs import find_executable, find_graph, find_node, find_nodes, handle_of, node_type
from cudadbg._cpu.runtime.api.launches import SPEED_HINTS, dim3, kernel_operation
from cudadbg._cpu.runtime.api.registry import implements, put, put_int, require, struct_at
from cudadbg._cpu.runtime.api.streams import host_function
from cudadbg._cpu.runtime.api.textures import copy_3d
from cudadbg._cpu.runtime.context import Call, Refusal
from cudadbg._cpu.runtime.device import Operation
from cudadbg._cpu.runtime.graph import Event, Executable, Node


@implements("cudaGraphAddEmptyNode", "cudaGraphAddChildGraphNode")
def add_empty_or_child(call: Call, result: int, handle: int, after: int, count: int, child: int | None = None) -> None:
    graph = find_graph(call, handle)
    inner = None if child is None else Executable(find_graph(call, child))
    put(
        result, handle_of(call, graph.add(Operation("marker", call.name), find_nodes(call, graph, after, count), inner))
    )


@implements("cudaGraphAddEventRecordNode", "cudaGraphAddEventWaitNode")
def add_event(call: Call, result: int, handle: int, after: int, count: int, event_handle: int) -> None:
    graph, event = find_graph(call, handle), call.context.find(event_handle, Event)
    node = graph.add(Operation("marker", call.name), find_nodes(call, graph, after, count))
    node.records, node.awaits = (event, None) if "Record" in call.name else (None, event)
    put(result, handle_of(call, node))


def _instantiated(call: Call, handle: int, node: int) -> Node:
    copies, original = find_executable(call, handle).copies, find_node(call, node)
    require(original in copies, "the node is in another graph")
    return copies[original]


@implements("cudaGraphNodeSetEnabled")
def set_enabled(call: Call, handle: int, node: int, enabled: int) -> None:
    _instantiated(call, handle, node).enabled = bool(enabled)


@implements("cudaGraphNodeGetEnabled")
def get_enabled(call: Call, handle: int, node: int, result: int) -> None:
    put_int(result, _instantiated(call, handle, node).enabled)


@implements("cudaGraphKernelNodeSetAttribute")
def set_kernel_attribute(call: Call, node: int, attribute: int, value: int) -> None:
    find_node(call, node)
    if attribute not in SPEED_HINTS:
        raise Refusal(f"a kernel node with the cudaLaunchAttributeID {attribute}")


@implements("cudaGraphKernelNodeGetParams")
def get_kernel(call: Call, handle: int, result: int) -> None:
    node, answer = find_node(call, handle), struct_at(result, structs.KernelNode)
    function, launch = node.operation.function, node.operation.launch
    if not function or not launch:
        raise CudaFailure(Code.InvalidValue, "the node is not a kernel")
    values = ctypes.create_string_buffer(launch.parameters or b"")
    pointers = [ctypes.addressof(values) + offset for offset, _ in function.kernel.parameters]
    arguments = (structs.Word * len(pointers))(*pointers)
    node.lent = node.lent, values, arguments
    answer.function, answer.shared = call.context.modules.address_of(function), launch.shared_bytes
    answer.grid[:], answer.block[:] = launch.grid, launch.block
    answer.arguments, answer.extra = ctypes.addressof(arguments), 0


def _kernel(call: Call, parameters: int) -> Operation:
    asked = struct_at(parameters, structs.KernelNode)
    if asked.extra:
        raise Refusal("a kernel node whose arguments are passed in `extra`")
    return kernel_operation(call, asked.function, dim3(asked.grid), dim3(asked.block), asked.arguments, asked.shared)


def _memset(call: Call, parameters: int) -> Operation:
    asked = struct_at(parameters, structs.MemsetNode)
    require(asked.element in (1, 2, 4), "the element size must be 1, 2 or 4")
    pattern = asked.value.to_bytes(4, "little")[: asked.element]
    return fill(call, Place(asked.target, asked.pitch), (asked.width * asked.element, asked.height, 1), pattern)


def _host(call: Call, parameters: int) -> Operation:
    asked = struct_at(parameters, structs.HostNode)
    return host_function(call, asked.function, asked.data)


def _define_node(kind: str, suffix: str, describe: Callable[..., Operation]) -> None:
    """Each kind of node has three calls that take the same description of it."""

    @implements(f"cudaGraphAdd{kind}Node{suffix}")
    def add(call: Call, result: int, handle: int, after: int, count: int, *description: int) -> None:
        graph = find_graph(call, handle)
        put(result, handle_of(call, graph.add(describe(call, *description), find_nodes(call, graph, after, count))))

    def replace(node: Node, operation: Operation) -> None:
        require(node_type(node) == node_type(Node(operation, [])), "the node is of another type")
        node.operation = operation

    @implements(f"cudaGraph{kind}NodeSetParams{suffix}")
    def change(call: Call, node: int, *description: int) -> None:
        replace(find_node(call, node), describe(call, *description))

    @implements(f"cudaGraphExec{kind}NodeSetParams{suffix}")
    def change_instantiated(call: Call, handle: int, node: int, *description: int) -> None:
        replace(_instantiated(call, handle, node), describe(call, *description))


_define_node("Kernel", "", _kernel)
_define_node("Memset", "", _memset)
_define_node("Host", "", _host)
_define_node("Memcpy", "", lambda call, parameters: copy_3d(call, parameters).operation())
_define_node("Memcpy", "1D", lambda call, *description: linear_copy(call, *description).operation())
