"""A host that gets no further while no kernel is stuck: it launches for ever, or spins on mapped memory."""

from __future__ import annotations

from cudadbg._causes import facts, phrases
from cudadbg._causes.evidence import Evidence, Root, Waiting
from cudadbg._causes.ranking import explanations
from cudadbg._causes.wording.cause import write_cause
from cudadbg._report.model import Cause
from cudadbg._symbols.kernels import Catalogue
from cudadbg._target.history import HostCall, Journalled
from cudadbg._target.worker import HostState, Worker

_MANY_ROUNDS = 200
_WORD_SIZES = (1, 2, 4, 8)


def suspect_host(worker: Worker, host: HostState, catalogue: Catalogue) -> Cause | None:
    if not isinstance(worker, Journalled):
        return None
    is_mapped = not host.pending and any(each.kind in ("host", "managed") for each in worker.allocations())
    wait = _relaunching(worker, catalogue) or (_spinning(worker, worker, host, catalogue) if is_mapped else None)
    evidence = Evidence((Root((wait,)),) if wait else (), is_hung=False)
    return next((write_cause(each, evidence) for each in explanations(evidence)), None)


def _relaunching(journal: Journalled, catalogue: Catalogue) -> Waiting | None:
    """The latest calls launch and copy one word back, and that has given the same value nearly every time."""
    latest = [each for each in journal.host_calls() if each.kind not in ("allocation", "download")][::-1]
    rounds = next((latest[:at] for at, each in enumerate(latest) if each.count < _MANY_ROUNDS), latest)
    launch = next((each for each in rounds if each.kind == "launch"), None)
    copies = [each for each in rounds if each.kind == "read-back"]
    if not launch or not copies or not all(map(_is_stuck, copies)):
        return None
    at, copied_at = (phrases.host_line(catalogue, journal.place_of(each).frames) for each in (launch, copies[0]))
    value = str(int.from_bytes(copies[0].data, "little", signed=True)) if len(copies[0].data) < 8 else None
    fact = facts.Relaunches(
        catalogue.name_of(launch.kernel or ""), launch.count, copied_at, value, copies[0].alike, observed=False
    )
    return Waiting("host", at, facts.Threads("the host", 1), False, (fact,)) if at else None


def _is_stuck(copy: HostCall) -> bool:
    return len(copy.data) in _WORD_SIZES and copy.alike >= max(_MANY_ROUNDS, 0.9 * copy.count)


def _spinning(worker: Worker, journal: Journalled, host: HostState, catalogue: Catalogue) -> Waiting | None:
    for thread in (each for each in host.threads if each.state == "active" and each.tid):
        place = journal.whereabouts(thread)
        if place.polls and (at := phrases.host_line(catalogue, place.frames)):
            data = worker.read_memory(*place.polls[0])
            value = str(int.from_bytes(data, "little", signed=True)) if data else None
            return Waiting(
                "host", at, facts.Threads("the host", 1), False, (facts.HostSpins(at, None, value, observed=False),)
            )
    return None
