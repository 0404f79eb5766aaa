"""Graph walks that need no recursion, since one kernel can have tens of thousands of blocks."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable
from functools import reduce
from itertools import chain
from operator import or_
from typing import Generic, TypeVar

Node = TypeVar("Node", bound=Hashable)


def reachable(starts: Iterable[Node], following: Callable[[Node], Iterable[Node]]) -> set[Node]:
    seen = set(starts)
    pending = list(seen)
    while pending:
        for node in following(pending.pop()):
            if node not in seen:
                seen.add(node)
                pending.append(node)
    return seen


def postorder(starts: Iterable[Node], following: Callable[[Node], Iterable[Node]]) -> list[Node]:
    order: list[Node] = []
    seen: set[Node] = set()
    for start in starts:
        if start in seen:
            continue
        seen.add(start)
        stack = [(start, iter(following(start)))]
        while stack:
            for node in stack[-1][1]:
                if node not in seen:
                    seen.add(node)
                    stack.append((node, iter(following(node))))
                    break
            else:
                order.append(stack.pop()[0])
    return order


def components(nodes: Collection[Node], following: Callable[[Node], Iterable[Node]]) -> list[set[Node]]:
    """The strongly connected parts among these nodes, each before those that it leads to."""
    inside = {node: [each for each in following(node) if each in nodes] for node in nodes}
    unplaced_before: dict[Node, list[Node]] = {node: [] for node in nodes}
    for node, targets in inside.items():
        for target in targets:
            unplaced_before[target].append(node)
    parts = []
    for node in reversed(postorder(nodes, inside.__getitem__)):
        if node in unplaced_before:
            part = reachable([node], lambda at: (each for each in unplaced_before[at] if each in unplaced_before))
            for member in part:
                del unplaced_before[member]
            parts.append(part)
    return parts


class Closure(Generic[Node]):
    """The bits of all the nodes that some nodes lead to. A node is visited once, however many questions reach it."""

    def __init__(self, following: Callable[[Node], Iterable[Node]], bits: Callable[[Node], int]) -> None:
        self._following, self._bits = following, bits
        self._known: dict[Node, int] = {}

    def of(self, starts: Collection[Node]) -> int:
        known = self._known
        edges: dict[Node, list[Node]] = {}
        pending = list(starts)
        while pending:
            if (node := pending.pop()) not in known and node not in edges:
                edges[node] = list(self._following(node))
                pending += edges[node]
        for part in reversed(components(edges, edges.__getitem__)):
            beyond = (known[each] for node in part for each in edges[node] if each not in part)
            known |= dict.fromkeys(part, reduce(or_, chain(map(self._bits, part), beyond)))
        return reduce(or_, map(known.__getitem__, starts), 0)


def immediate_dominators(
    root: int, following: Callable[[int], Iterable[int]], preceding: Callable[[int], Iterable[int]]
) -> dict[int, int]:
    """By Cooper, Harvey and Kennedy's iteration. Has every node that the root reaches, except the root."""
    order = postorder([root], following)
    rank = {node: number for number, node in enumerate(order)}
    parent = {root: root}
    changed = True
    while changed:
        changed = False
        for node in order[-2::-1]:
            # Deepest first, so that the ends of a long chain of tests are joined in one climb.
            best, *others = sorted((each for each in preceding(node) if each in parent), key=rank.__getitem__)
            for other in others:
                while best != other:
                    if rank[best] < rank[other]:
                        best = parent[best]
                    else:
                        other = parent[other]
            changed |= parent.get(node) != best
            parent[node] = best
    del parent[root]
    return parent
