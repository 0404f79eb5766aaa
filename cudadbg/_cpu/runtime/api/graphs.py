"""Graphs as a whole: their edges, instantiating and launching."""

from __future__ import annotations

from collections.abc import Sequence

from cudadbg._cpu.codes import Code
from cudadbg._cpu.runtime.api.registry import implements, put, put_int, require, words_at
from cudadbg._cpu.runtime.context import Call, Refusal, spoil
from cudadbg._cpu.runtime.graph import Executable, Graph, Node

_TOPOLOGY_CHANGED, _NODE_TYPE_CHANGED = 2, 3
_DEVICE_LAUNCH = 4


def find_graph(call: Call, handle: int) -> Graph:
    return call.context.find(handle, Graph, Code.InvalidValue)


def find_executable(call: Call, handle: int) -> Executable:
    return call.context.find(handle, Executable, Code.InvalidValue)


def find_node(call: Call, handle: int) -> Node:
    return call.context.find(handle, Node, Code.InvalidValue)


def find_nodes(call: Call, graph: Graph, address: int, count: int) -> list[Node]:
    nodes = [find_node(call, handle) for handle in words_at(address, count)]
    require(all(node in graph.nodes for node in nodes), "a node is in another graph")
    return nodes


def handle_of(call: Call, thing: Node | Graph) -> int:
    thing.handle = thing.handle or call.context.keep(thing)
    return thing.handle


@implements("cudaGraphCreate")
def create(call: Call, result: int, flags: int) -> None:
    put(result, handle_of(call, Graph()))


@implements("cudaGraphClone")
def clone(call: Call, result: int, handle: int) -> None:
    put(result, handle_of(call, find_graph(call, handle).clone()))


@implements("cudaGraphNodeFindInClone")
def find_in_clone(call: Call, result: int, node: int, handle: int) -> None:
    clones, original = find_graph(call, handle).clones, find_node(call, node)
    require(original in clones, "the graph is not a clone of the node's")
    put(result, handle_of(call, clones[original]))


@implements("cudaGraphDestroy")
def destroy(call: Call, handle: int) -> None:
    for node in find_graph(call, handle).nodes:
        call.context.drop(node.handle)
    call.context.drop(handle)


@implements("cudaGraphExecDestroy")
def destroy_executable(call: Call, handle: int) -> None:
    find_executable(call, handle)
    call.context.drop(handle)


@implements("cudaGraphInstantiate", "cudaGraphInstantiateWithFlags")
def instantiate(call: Call, result: int, handle: int, flags: int) -> None:
    if flags & _DEVICE_LAUNCH:
        raise Refusal("graphs that are launched from the device")
    put(result, call.context.keep(Executable(find_graph(call, handle))))


@implements("cudaGraphUpload")
def upload(call: Call, handle: int, stream: int) -> None:
    find_executable(call, handle)


@implements("cudaGraphLaunch")
def launch(call: Call, handle: int, stream_handle: int) -> None:
    context, executable, stream = call.context, find_executable(call, handle), call.stream(stream_handle)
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
    executable, newer = find_executable(call, handle), Executable(find_graph(call, graph))
    pairs = list(zip(executable.copies.values(), newer.copies.values(), strict=False))
    outcome = 0
    if executable.shape() != newer.shape():
        outcome = _TOPOLOGY_CHANGED
    elif any(node_type(old) != node_type(new) for old, new in pairs):
        outcome = _NODE_TYPE_CHANGED
    put_int(result, outcome)
    require(not outcome, "the graphs differ in more than their parameters", Code.GraphExecUpdateFailure)
    for old, new in pairs:
        old.operation, old.child, old.records, old.awaits = new.operation, new.child, new.records, new.awaits


@implements("cudaGraphAddDependencies", "cudaGraphRemoveDependencies")
def change_edges(call: Call, handle: int, sources: int, targets: int, *edge_data_and_count: int) -> None:
    graph, (*edge_data, count) = find_graph(call, handle), edge_data_and_count
    if any(edge_data):
        raise Refusal("graph edges that carry data")
    for source, target in zip(
        find_nodes(call, graph, sources, count), find_nodes(call, graph, targets, count), strict=True
    ):
        if call.name == "cudaGraphAddDependencies":
            require(source not in target.after, "the edge exists already")
            target.after.append(source)
        else:
            require(source in target.after, "there is no such edge")
            target.after.remove(source)


def _owner(call: Call, node: Node) -> Graph:
    return next(graph for graph in call.context.all(Graph) if node in graph.nodes)


@implements("cudaGraphDestroyNode")
def destroy_node(call: Call, handle: int) -> None:
    node = find_node(call, handle)
    graph = _owner(call, node)
    graph.nodes.remove(node)
    for other in graph.nodes:
        other.after = [earlier for earlier in other.after if earlier is not node]
    call.context.drop(handle)


def _list(call: Call, count: int, *columns: tuple[int, Sequence[Node]]) -> None:
    """Fills the program's arrays as far as they go, or if they are null, tells how long they should be."""
    length = len(columns[0][1])
    if columns[0][0]:
        room = words_at(count, 1)[0]
        for array, nodes in columns:
            for index in range(room):
                put(array + 8 * index, handle_of(call, nodes[index]) if index < length else 0)
        length = min(length, room)
    put(count, length)


@implements("cudaGraphGetNodes")
def get_nodes(call: Call, handle: int, array: int, count: int) -> None:
    _list(call, count, (array, find_graph(call, handle).nodes))


@implements("cudaGraphGetRootNodes")
def get_roots(call: Call, handle: int, array: int, count: int) -> None:
    _list(call, count, (array, [node for node in find_graph(call, handle).nodes if not node.after]))


@implements("cudaGraphGetEdges")
def get_edges(call: Call, handle: int, sources: int, targets: int, *edge_data_and_count: int) -> None:
    if any(edge_data_and_count[:-1]):
        raise Refusal("graph edges that carry data")
    nodes = find_graph(call, handle).nodes
    starts, ends = [start for node in nodes for start in node.after], [node for node in nodes for _ in node.after]
    _list(call, edge_data_and_count[-1], (sources, starts), (targets, ends))


@implements("cudaGraphNodeGetDependencies", "cudaGraphNodeGetDependentNodes")
def get_neighbours(call: Call, handle: int, array: int, *edge_data_and_count: int) -> None:
    if any(edge_data_and_count[:-1]):
        raise Refusal("graph edges that carry data")
    node = find_node(call, handle)
    later = [other for other in _owner(call, node).nodes if node in other.after]
    _list(call, edge_data_and_count[-1], (array, node.after if call.name.endswith("Dependencies") else later))


def node_type(node: Node) -> int:
    """As in `cudaGraphNodeType`."""
    call = node.operation.call
    if node.child:
        return 4
    if node.awaits or node.records:
        return 6 if node.awaits else 7
    by_call = (number for word, number in (("Memset", 2), ("Memcpy", 1), ("Malloc", 10), ("Free", 11)) if word in call)
    return {"kernel": 0, "host-function": 3}.get(node.operation.kind, next(by_call, 5))


@implements("cudaGraphNodeGetType")
def get_node_type(call: Call, handle: int, result: int) -> None:
    put_int(result, node_type(find_node(call, handle)))
