"""Capturing, building and launching graphs."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence

from cudadbg._device.cpu.codes import Code, CudaFailure
from cudadbg._device.cpu.runtime.api import structs
from cudadbg._device.cpu.runtime.api.copies import Place, fill, linear_copy
from cudadbg._device.cpu.runtime.api.launches import dim3, kernel_operation
from cudadbg._device.cpu.runtime.api.registry import implements, put, put_int, require, struct_at, words_at
from cudadbg._device.cpu.runtime.api.streams import host_function
from cudadbg._device.cpu.runtime.api.textures import copy_3d
from cudadbg._device.cpu.runtime.context import RELAXED_CAPTURE, Call, Refusal, spoil
from cudadbg._device.cpu.runtime.device import Operation
from cudadbg._device.cpu.runtime.graph import Capture, Executable, Graph, Node

_TOPOLOGY_CHANGED, _NODE_TYPE_CHANGED = 2, 3
_DEVICE_LAUNCH = 4


def _graph(call: Call, handle: int) -> Graph:
    return call.context.find(handle, Graph, Code.InvalidValue)


def _executable(call: Call, handle: int) -> Executable:
    return call.context.find(handle, Executable, Code.InvalidValue)


def _node(call: Call, handle: int) -> Node:
    return call.context.find(handle, Node, Code.InvalidValue)


def _nodes(call: Call, graph: Graph, address: int, count: int) -> list[Node]:
    nodes = [_node(call, handle) for handle in words_at(address, count)]
    require(all(node in graph.nodes for node in nodes), "a node is in another graph")
    return nodes


def _handle(call: Call, node: Node) -> int:
    node.handle = node.handle or call.context.keep(node)
    return node.handle


@implements("cudaStreamBeginCapture")
def begin_capture(call: Call, handle: int, mode: int) -> None:
    stream = call.stream(handle)
    require(mode <= RELAXED_CAPTURE, "unknown mode")
    require(stream is not call.context.legacy, "the default stream cannot be captured", Code.StreamCaptureUnsupported)
    require(not stream.capture, "the stream is being captured already", Code.IllegalState)
    stream.capture, stream.frontier = Capture(Graph(), stream.handle, call.thread, mode), []
    call.context.capturing.append(stream)


@implements("cudaStreamEndCapture")
def end_capture(call: Call, handle: int, result: int) -> None:
    context, origin = call.context, call.stream(handle)
    capture = origin.capture
    if capture is None:
        raise CudaFailure(Code.IllegalState, "the stream is not being captured")
    if capture.origin != origin.handle:
        spoil(capture, Code.StreamCaptureUnmatched)
    joined = capture.graph.leaves() <= set(origin.frontier)
    for stream in context.capturing:
        if stream.capture is capture:
            stream.capture, stream.frontier = None, []
    context.capturing = [stream for stream in context.capturing if stream.capture]
    capture.ended = True
    put(result, 0)
    require(not capture.invalid, "an earlier call spoiled the capture", Code.StreamCaptureInvalidated)
    require(joined, "another stream's work was not joined back", Code.StreamCaptureUnjoined)
    put(result, context.keep(capture.graph))


@implements("cudaStreamIsCapturing")
def is_capturing(call: Call, handle: int, result: int) -> None:
    capture = call.stream(handle).capture
    put_int(result, 1 + capture.invalid if capture else 0)


@implements("cudaStreamGetCaptureInfo")
def capture_info(call: Call, handle: int, status: int, identity: int, *about_the_graph: int) -> None:
    is_capturing(call, handle, status)
    if capture := call.stream(handle).capture:
        if any(about_the_graph):
            raise Refusal("cudaStreamGetCaptureInfo for a graph that is still being captured")
        if identity:
            put(identity, capture.number)


@implements("cudaThreadExchangeStreamCaptureMode")
def exchange_capture_mode(call: Call, mode: int) -> None:
    require(mode, "the pointer is null")
    modes, slot = call.context.capture_modes, ctypes.c_int.from_address(mode)
    modes[call.thread], slot.value = slot.value, modes.get(call.thread, 0)


@implements("cudaGraphCreate")
def create(call: Call, result: int, flags: int) -> None:
    put(result, call.context.keep(Graph()))


@implements("cudaGraphClone")
def clone(call: Call, result: int, handle: int) -> None:
    put(result, call.context.keep(Graph(list(Executable(_graph(call, handle)).copies.values()))))


@implements("cudaGraphDestroy")
def destroy(call: Call, handle: int) -> None:
    for node in _graph(call, handle).nodes:
        call.context.drop(node.handle)
    call.context.drop(handle)


@implements("cudaGraphExecDestroy")
def destroy_executable(call: Call, handle: int) -> None:
    _executable(call, handle)
    call.context.drop(handle)


@implements("cudaGraphInstantiate", "cudaGraphInstantiateWithFlags")
def instantiate(call: Call, result: int, handle: int, flags: int) -> None:
    if flags & _DEVICE_LAUNCH:
        raise Refusal("graphs that are launched from the device")
    put(result, call.context.keep(Executable(_graph(call, handle))))


@implements("cudaGraphUpload")
def upload(call: Call, handle: int, stream: int) -> None:
    _executable(call, handle)


@implements("cudaGraphLaunch")
def launch(call: Call, handle: int, stream_handle: int) -> None:
    context, executable, stream = call.context, _executable(call, handle), call.stream(stream_handle)
    if stream.capture:
        spoil(stream.capture)
    call.make_room(stream)
    after = context.ahead_of(stream) + executable.last_launch
    for operation in executable.launches():
        assert operation.launch
        context.count(operation.launch)
    executable.last_launch = [executable.submit(context.device, stream.handle, after)]
    context.append(stream, executable.last_launch[0])


@implements("cudaGraphExecUpdate")
def update(call: Call, handle: int, graph: int, result: int) -> None:
    executable, newer = _executable(call, handle), Executable(_graph(call, graph))
    pairs = list(zip(executable.copies.values(), newer.copies.values(), strict=False))
    outcome = 0
    if executable.shape() != newer.shape():
        outcome = _TOPOLOGY_CHANGED
    elif any(_node_type(old) != _node_type(new) for old, new in pairs):
        outcome = _NODE_TYPE_CHANGED
    put_int(result, outcome)
    require(not outcome, "the graphs differ in more than their parameters", Code.GraphExecUpdateFailure)
    for old, new in pairs:
        old.operation, old.child = new.operation, new.child


@implements("cudaGraphAddDependencies")
def add_dependencies(call: Call, handle: int, sources: int, targets: int, *edge_data_and_count: int) -> None:
    graph, (*edge_data, count) = _graph(call, handle), edge_data_and_count
    if any(edge_data):
        raise Refusal("graph edges that carry data")
    for source, target in zip(_nodes(call, graph, sources, count), _nodes(call, graph, targets, count), strict=True):
        require(source not in target.after, "the edge exists already")
        target.after.append(source)


def _list(call: Call, count: int, *columns: tuple[int, Sequence[Node]]) -> None:
    """Fills the program's arrays as far as they go, or if they are null, tells how long they should be."""
    length = len(columns[0][1])
    if columns[0][0]:
        room = words_at(count, 1)[0]
        for array, nodes in columns:
            for index in range(room):
                put(array + 8 * index, _handle(call, nodes[index]) if index < length else 0)
        length = min(length, room)
    put(count, length)


@implements("cudaGraphGetNodes")
def get_nodes(call: Call, handle: int, array: int, count: int) -> None:
    _list(call, count, (array, _graph(call, handle).nodes))


@implements("cudaGraphGetRootNodes")
def get_roots(call: Call, handle: int, array: int, count: int) -> None:
    _list(call, count, (array, [node for node in _graph(call, handle).nodes if not node.after]))


@implements("cudaGraphGetEdges")
def get_edges(call: Call, handle: int, sources: int, targets: int, *edge_data_and_count: int) -> None:
    if any(edge_data_and_count[:-1]):
        raise Refusal("graph edges that carry data")
    nodes = _graph(call, handle).nodes
    starts, ends = [start for node in nodes for start in node.after], [node for node in nodes for _ in node.after]
    _list(call, edge_data_and_count[-1], (sources, starts), (targets, ends))


def _node_type(node: Node) -> int:
    """As in `cudaGraphNodeType`."""
    call = node.operation.call
    if node.child:
        return 4
    by_call = (number for word, number in (("Memset", 2), ("Memcpy", 1), ("Malloc", 10), ("Free", 11)) if word in call)
    return {"kernel": 0, "host-function": 3}.get(node.operation.kind, next(by_call, 5))


@implements("cudaGraphNodeGetType")
def get_node_type(call: Call, handle: int, result: int) -> None:
    put_int(result, _node_type(_node(call, handle)))


@implements("cudaGraphAddEmptyNode", "cudaGraphAddChildGraphNode")
def add_empty_or_child(call: Call, result: int, handle: int, after: int, count: int, child: int | None = None) -> None:
    graph = _graph(call, handle)
    inner = None if child is None else Executable(_graph(call, child))
    put(result, _handle(call, graph.add(Operation("marker", call.name), _nodes(call, graph, after, count), inner)))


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
        graph = _graph(call, handle)
        put(result, _handle(call, graph.add(describe(call, *description), _nodes(call, graph, after, count))))

    def replace(node: Node, operation: Operation) -> None:
        require(_node_type(node) == _node_type(Node(operation, [])), "the node is of another type")
        node.operation = operation

    @implements(f"cudaGraph{kind}NodeSetParams{suffix}")
    def change(call: Call, node: int, *description: int) -> None:
        replace(_node(call, node), describe(call, *description))

    @implements(f"cudaGraphExec{kind}NodeSetParams{suffix}")
    def change_instantiated(call: Call, handle: int, node: int, *description: int) -> None:
        copies, original = _executable(call, handle).copies, _node(call, node)
        require(original in copies, "the node is in another graph")
        replace(copies[original], describe(call, *description))


_define_node("Kernel", "", _kernel)
_define_node("Memset", "", _memset)
_define_node("Host", "", _host)
_define_node("Memcpy", "", lambda call, parameters: copy_3d(call, parameters).operation())
_define_node("Memcpy", "1D", lambda call, *description: linear_copy(call, *description).operation())
