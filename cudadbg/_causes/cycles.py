"""Names a cycle of waits, and says which of them is at fault."""

from __future__ import annotations

import re

from cudadbg._analysis.paths import Paths
from cudadbg._causes import fixes, phrases
from cudadbg._causes.waits.base import Finding, Wait
from cudadbg._causes.waits.mbarriers import MbarrierWait
from cudadbg._causes.waits.syncs import BarrierWait

_COLLECTIVES = re.compile(r"\b(?:cub|cooperative_groups)::")  # whose callers give no mask
_MOST_STEPS_TOLD = 6


def explain_cycle(waits: list[Wait]) -> tuple[Finding, list[Wait]]:
    """With the waits that are at fault, the main one first."""
    polls = [each for each in waits if each.kind in ("poll", "lock") and not each.is_sync]
    starved = [each for each in waits if each.link and each.link.needs_no_sync]
    mbarriers = [each for each in waits if isinstance(each, MbarrierWait)]
    if starved:
        finding, guilty = _lockstep(starved[0]), starved[:1]
    elif polls:
        finding, guilty = _wait_cycle(waits, polls), [*polls, *(each for each in waits if each.is_sync)]
    elif mbarriers:
        short = max(mbarriers, key=lambda each: (each.is_begun, _waits_before_all(each, waits)))
        summary = f"the mbarrier {short.name} never completes its phase, because those who would complete it wait too."
        finding, guilty = Finding("mbarrier-incomplete", summary, [], short.fix()), [short]
    else:
        syncs = [each for each in waits if each.is_sync] or waits
        first = max(syncs, key=lambda each: (_waits_before_all(each, syncs), each.kind == "warp-sync", -each.count))
        finding, guilty = _mismatch(first, any(each.kind == "warp-sync" for each in waits)), [first]
        if all(isinstance(each, BarrierWait) and each.handover for each in waits):
            finding.fix = "let one side go first: have it arrive at the other's barrier once before its own first wait."
    start = waits.index(guilty[0])
    finding.details = [*_steps(waits[start:] + waits[:start]), *finding.details]
    finding.proven = finding.kind == "mbarrier-incomplete" or all(each.link and each.link.exact for each in waits)
    return finding, guilty


def _steps(waits: list[Wait]) -> list[str]:
    told = [wait.step() for wait in waits[:_MOST_STEPS_TOLD]]
    if len(waits) > _MOST_STEPS_TOLD:
        told.append(f"And so on for {len(waits) - _MOST_STEPS_TOLD:,} more steps, back to the first.")
    return told


def _waits_before_all(wait: Wait, waits: list[Wait]) -> bool:
    """Whether the others are further on in the code, having gone around this one."""
    onward = Paths(wait.stall.kernel.plan.program, None).explore(wait.place.resumes, again=False)
    return all(each.place.point in onward for each in waits if each.place is not wait.place)


def _lockstep(wait: Wait) -> Finding:
    summary = "a lane spins on something that only a parked lane of its own warp can provide."
    why = (
        "In this model of a GPU before Volta, a warp has one program counter, and stays in a loop while any lane does."
    )
    return Finding("warp-lockstep", summary, [why], fixes.LOCK_IN_WARP if wait.kind == "lock" else fixes.SIGNAL_IN_WARP)


def _wait_cycle(waits: list[Wait], polls: list[Wait]) -> Finding:
    locks = [each for each in polls if each.kind == "lock"]
    if locks and any(each.is_sync for each in waits):
        fix = "release the lock before the barrier or warp sync, or let one thread take it for the whole block."
    elif len(locks) > 1:
        fix = "take the locks in the same order in every thread."
    elif any(each.is_sync for each in waits) and len(polls) == 1:
        fix = "signal before the barrier, or wait after it."
    else:
        fix = "signal before waiting, or let one of them go first without waiting."
    lines = list(dict.fromkeys(each.line for each in waits))
    summary = f"the threads on {phrases.listed(lines[:4])} wait for one another in a cycle."
    return Finding("wait-cycle", summary, [], fix)


def _mismatch(first: Wait, of_warp: bool) -> Finding:
    if first.kind == "warp-sync":
        summary = f"the mask on {first.line} names lanes that never come there."
        is_collective = any(_COLLECTIVES.search(each.function or "") for each in first.place.frames if not each.user)
        return Finding("warp-sync-mismatch", summary, [], fixes.COLLECTIVE if is_collective else fixes.WARP_MASK)
    if of_warp:
        summary = f"part of a warp waits at the barrier on {first.line}, and the rest at a warp sync."
        return Finding("warp-sync-mismatch", summary, [], fixes.BARRIER)
    summary = f"not all threads come to the barrier on {first.line}; the rest wait elsewhere."
    return Finding("barrier-mismatch", summary, [], fixes.BARRIER)
