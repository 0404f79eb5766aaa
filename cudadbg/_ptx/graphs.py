"""Graph walks that need no recursion, since one kernel can have tens of thousands of blocks."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable
from typing import TypeVar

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
            best, *others = (each for each in preceding(node) if each in parent)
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
