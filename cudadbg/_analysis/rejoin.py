"""Where the lanes of a warp come together again after a branch."""

from __future__ import annotations

from functools import lru_cache

from cudadbg._analysis.syncs import sync_of
from cudadbg._ptx.flow import FlowGraph
from cudadbg._ptx.graphs import immediate_dominators, reachable


@lru_cache(maxsize=8)
def rejoin_points(graph: FlowGraph) -> dict[int, int]:
    """Each block's post-dominator, except that an early return does not keep the other lanes apart at a later sync."""
    syncing = [block for block in graph.order if any(map(sync_of, graph.instructions(block)))]
    ahead = reachable(syncing if graph.function.is_kernel else [], graph.predecessors)
    returns = {
        (block, side)
        for block in ahead
        for side in graph.successors(block)
        if side not in ahead and _only_returns(graph, graph.post_dominator[block]) and _goes_on(graph, block, ahead)
    }
    if not returns:
        return graph.post_dominator
    return graph.post_dominator | immediate_dominators(
        graph.exit,
        lambda block: [each for each in graph.predecessors(block) if (each, block) not in returns],
        lambda block: [each for each in graph.successors(block) if (block, each) not in returns],
    )


def _only_returns(graph: FlowGraph, block: int) -> bool:
    return all(each.op in ("nop", "ret", "exit") for each in graph.instructions(block))


def _goes_on(graph: FlowGraph, block: int, ahead: set[int]) -> bool:
    """Whether there is also a way to a sync from this block, or out of the loops that it is in."""
    loop = graph.loop_of.get(block)
    while loop and loop.parent:
        loop = loop.parent
    inside = loop.blocks if loop else {block}
    return any(side in ahead and side not in inside for each in inside for side in graph.successors(each))
