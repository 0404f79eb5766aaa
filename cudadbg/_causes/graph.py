"""The wait graph as a report keeps it: each step of the root, and one node for each place behind it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from cudadbg._causes import facts, phrases
from cudadbg._causes.chains import Chains, End
from cudadbg._causes.waits.base import Wait
from cudadbg._causes.wording import waits
from cudadbg._causes.wording.citing import Citer
from cudadbg._causes.wording.parties import party_of
from cudadbg._report.model import WaitEdge, WaitGraph, WaitNode
from cudadbg._state.groups import spans_of
from cudadbg._state.stall import Stall
from cudadbg._symbols.kernels import user_frame

_MOST_ROOT_NODES = 12
_MOST_NODES = 24
_MOST_RANGES = 64


def wait_graph(chains: Chains, root: End, guilty: list[Wait], grounds: Sequence[facts.Fact], shown: Stall) -> WaitGraph:
    start = root.waits.index(guilty[0])
    steps = (root.waits[start:] + root.waits[:start])[:_MOST_ROOT_NODES]
    graph = WaitGraph(omitted=len(root.waits) - len(steps))
    ids = {wait: _add(graph, wait, shown, whole_place=False, is_root=wait in guilty) for wait in steps}
    by_place = {_row(wait): ids[wait] for wait in reversed(steps)}
    behind = {_row(wait): wait for wait in reversed(chains.end_of) if _row(wait) not in by_place}
    behind |= {
        _row(wait): wait for wait in reversed(chains.end_of) if _row(wait) in behind and chains.end_of[wait] is root
    }
    for wait in sorted(behind.values(), key=lambda each: each.stall.layout.places.index(each.place)):
        if len(graph.nodes) < _MOST_NODES:
            ids[wait] = by_place[_row(wait)] = _add(graph, wait, shown, whole_place=True, is_root=False)
        else:
            graph.omitted += 1
    for wait, number in ids.items():
        if wait.link and (following := chains.following.get(wait)):
            provider = ids.get(following) if wait in root.waits else ids.get(following, by_place.get(_row(following)))
            if provider is not None and (provider != number or wait in root.waits):
                label = waits.deed(wait.seen().all(facts.Provider)[0], Citer())
                graph.edges.append(WaitEdge(number, provider, label))
    if party := next(filter(None, (party_of(each, len(graph.nodes)) for each in grounds)), None):
        graph.edges.append(WaitEdge(ids[guilty[0]], len(graph.nodes), party[1]))
        graph.nodes.append(party[0])
    return graph


def _row(wait: Wait) -> Hashable:
    return wait.stall, wait.place.label


def _add(graph: WaitGraph, wait: Wait, shown: Stall, *, whole_place: bool, is_root: bool) -> int:
    stall, frame = wait.stall, user_frame(wait.place.frames)
    # Others on its line may wait for other words, and the node names one.
    is_whole = whole_place and (wait.is_sync or wait.kind not in ("poll", "lock"))
    threads = stall.layout.where(lambda place: place.label == wait.place.label) if is_whole else wait.members()
    who = phrases.who(stall, threads) + ("" if stall is shown else f" of {stall.kernel.name}")
    if is_root and (more := int(stall.layout.alike(wait.place).sum() - threads.sum())) > 0 and wait.is_sync:
        who += f", and {more:,} more like them"
    spans = spans_of(stall.residents.blocks, threads, _MOST_RANGES) if stall is shown else []
    seen = wait.seen()
    what = waits.aim(seen) if wait.kind == "loop" else f"waiting {waits.aim(seen)}"
    file, line = (frame.file, frame.line) if frame else (None, None)
    graph.nodes.append(
        WaitNode(
            len(graph.nodes), wait.kind, who, what, int(threads.sum()), spans, file, line, *waits.subject(seen), is_root
        )
    )
    return len(graph.nodes) - 1
