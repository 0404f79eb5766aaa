"""Chooses the cause of a hang among the roots of its waits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from cudadbg._causes.chains import Chains, Root
from cudadbg._causes.cycles import explain_cycle
from cudadbg._causes.graph import wait_graph
from cudadbg._causes.search import Surroundings, WriterSearch
from cudadbg._causes.waits.base import Finding, Wait
from cudadbg._probe import table
from cudadbg._proof.verdict import Standstill
from cudadbg._report.model import Cause, Frame, WaitGraph
from cudadbg._state.places import Place
from cudadbg._state.residents import read_array
from cudadbg._state.stall import Stall
from cudadbg._target.worker import Worker

# When one fault stops some threads, others may then lack a signal or room to start. So those come last.
_LAST = ("not-resident", "never-signalled")
_MOST_LINES = 6


@dataclass
class Diagnosis:
    stall: Stall  # the launch that the root is in
    cause: Cause | None = None
    roots: set[Place] = field(default_factory=set)
    graph: WaitGraph = field(default_factory=WaitGraph)
    observations: list[str] = field(default_factory=list)


def diagnose(standstill: Standstill, worker: Worker, *, is_final: bool) -> Diagnosis:
    """Unless `is_final`, the run goes on, so this is quick and leaves the worker as it is."""
    stalls = standstill.stalls
    at = table.LOCKS_AT.given(table.slots_on(worker.card))
    locks = read_array(worker.read_table, at, table.LOCK, 0, table.LOCK_SLOTS)
    try:
        diagnosis = _from_roots(stalls, Surroundings(standstill.host, standstill.queued, locks))
        if diagnosis.cause and standstill.doubts:
            diagnosis.cause.certainty = "suspected"
        return diagnosis
    except Exception as error:  # the hang is already proven, and its threads are still worth showing
        return Diagnosis(stalls[0], observations=[f"The search for a cause failed on a bug in cudadbg: {error!r}."])


def _from_roots(stalls: Sequence[Stall], surroundings: Surroundings) -> Diagnosis:
    chains = Chains(WriterSearch(stalls, surroundings))
    explained = [(root, *found) for root in _distinct(chains.roots) if (found := _explain(root))]
    if not explained:
        seen = {each.place: each for each in reversed(chains.seeds)}.values()
        observations = [each.statement() for each in seen][::-1][:_MOST_LINES]
        return Diagnosis(
            stalls[0], observations=["No thread can get further, but the root was not found.", *observations]
        )
    explained.sort(key=lambda each: _rank(each[1], each[2][0]))
    root, finding, guilty = explained[0]
    stall = guilty[0].stall
    frames = [frame for wait in guilty[:_MOST_LINES] for frame in wait.place.frames if frame.user] + finding.related
    diagnosis = Diagnosis(stall, as_cause(finding, frames), {wait.place for wait in guilty})
    diagnosis.graph = wait_graph(chains, root, guilty, finding, stall)
    for _, other, waits in explained[1:]:
        if other.kind == finding.kind:
            diagnosis.roots.add(waits[0].place)
        elif other.kind not in _LAST and other.proven:
            diagnosis.roots.add(waits[0].place)
            diagnosis.observations.append(f"Also, {other.summary}")
    diagnosis.observations = list(dict.fromkeys(diagnosis.observations))
    return diagnosis


def as_cause(finding: Finding, frames: Sequence[Frame]) -> Cause:
    lines = list(dict.fromkeys((frame.file, frame.line) for frame in frames))[:_MOST_LINES]
    cause = Cause(
        finding.kind, [line for _, line in lines], finding.summary, "proven" if finding.proven else "suspected"
    )
    cause.files, cause.details, cause.fix = [file for file, _ in lines], finding.details, finding.fix
    return cause


def _distinct(roots: list[Root]) -> list[Root]:
    """Each block may have a copy of the same one."""
    shapes: dict[object, list[Root]] = {}
    for root in roots:
        shapes.setdefault(frozenset((wait.place, wait.kind) for wait in root.waits), []).append(root)
    return [root for alike in shapes.values() for root in alike[:3]]


def _explain(root: Root) -> tuple[Finding, list[Wait]] | None:
    if root.is_cycle:
        return explain_cycle(root.waits)
    finding = root.waits[0].finding()
    return (finding, root.waits) if finding else None


def _rank(finding: Finding, wait: Wait) -> tuple[bool, int, bool]:
    late = _LAST.index(finding.kind) + 1 if finding.kind in _LAST else 0
    # A barrier that merely lacks threads may be waiting behind another root.
    is_vague = finding.kind in ("barrier-mismatch", "mbarrier-incomplete") and wait.link is None
    return not finding.proven and not late, late, is_vague or not finding.proven
