"""Graphs, and the streams that are recording one."""

from __future__ import annotations

import dataclasses
import itertools
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from cudadbg._cpu.codes import Code, CudaFailure
from cudadbg._cpu.runtime.device import Device, Operation, Task

_JOIN = Operation("marker", "cudaGraphLaunch")


@dataclass(eq=False)
class Node:
    operation: Operation
    after: list[Node]
    child: Executable | None = None
    records: Event | None = None
    awaits: Event | None = None
    enabled: bool = True
    handle: int = 0
    lent: object = None  # memory that the program was given a pointer to


@dataclass(eq=False)
class Graph:
    nodes: list[Node] = field(default_factory=list)
    clones: dict[Node, Node] = field(default_factory=dict)  # by the node of the graph that this one is a copy of
    handle: int = 0

    def add(self, operation: Operation, after: list[Node], child: Executable | None = None) -> Node:
        self.nodes.append(Node(operation, list(dict.fromkeys(after)), child))
        return self.nodes[-1]

    def clone(self) -> Graph:
        clones = {node: dataclasses.replace(node, handle=0) for node in self.nodes}
        for clone in clones.values():
            clone.after = [clones[earlier] for earlier in clone.after]
        return Graph(list(clones.values()), clones)

    def leaves(self) -> set[Node]:
        return set(self.nodes).difference(*(node.after for node in self.nodes))


@dataclass(eq=False)
class Capture:
    graph: Graph
    origin: int  # the stream that began it
    thread: int
    mode: int
    invalid: bool = False
    ended: bool = False
    lent: object = None  # memory that the program was given a pointer to
    number: int = field(default_factory=itertools.count(1).__next__)


@dataclass
class Event:
    timed: bool
    task: Task | None = None
    capture: Capture | None = None
    frontier: list[Node] = field(default_factory=list)


class Executable:
    """A graph as it was when it was instantiated."""

    def __init__(self, graph: Graph) -> None:
        self.copies = graph.clone().clones
        try:
            self._order = list(TopologicalSorter({copy: copy.after for copy in self.copies.values()}).static_order())
        except CycleError:
            raise CudaFailure(Code.InvalidValue, "the graph has a cycle") from None
        self._leaves = [self.copies[leaf] for leaf in graph.leaves()]
        self.last_launch: list[Task] = []

    def launches(self) -> list[Operation]:
        own = [node.operation for node in self._order if node.operation.launch and node.enabled]
        return own + [operation for node in self._order if node.child for operation in node.child.launches()]

    def shape(self) -> list[tuple[int, ...]]:
        places = {node: index for index, node in enumerate(self.copies.values())}
        return [tuple(places[earlier] for earlier in node.after) for node in places]

    def submit(self, device: Device, stream: int, after: list[Task]) -> Task:
        """Returns a task that finishes with the last node."""
        tasks: dict[Node, Task] = {}
        for node in self._order:
            earlier = [tasks[each] for each in node.after] or after
            if node.awaits and node.awaits.task:
                earlier = [*earlier, node.awaits.task]
            if node.child:
                tasks[node] = node.child.submit(device, stream, earlier)
            else:
                tasks[node] = device.submit(node.operation if node.enabled else _JOIN, stream, earlier)
            if node.records:
                node.records.task, node.records.capture = tasks[node], None
        ends = [tasks[leaf] for leaf in self._leaves] or after
        return device.submit(_JOIN, stream, ends)
