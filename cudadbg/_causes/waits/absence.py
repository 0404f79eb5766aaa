"""Facts about threads that a wait needs, and that have not started."""

from __future__ import annotations

from cudadbg._causes import facts, phrases
from cudadbg._causes.facts import Fact, Line, Threads
from cudadbg._causes.search import Absent
from cudadbg._causes.waits.base import Wait
from cudadbg._report.model import Span
from cudadbg._state import groups, residency
from cudadbg._state.stall import Stall


def about_absent(wait: Wait, absent: Absent) -> Fact:
    kernel, exact = absent.offer.cohort.arguments.kernel, absent.offer.exact
    at = wait.line_of(kernel.frames(absent.offer.point))
    if absent.work:
        host = wait.search.surroundings.host
        is_ordered = bool(host and {work.id for work in host.pending}.intersection(absent.work.after))
        return facts.QueuedLaunch(at, kernel.name, wait.stall.kernel.name, is_ordered, observed=exact)
    assert absent.stall
    return (
        later_warps(wait.stall, at, exact)
        if absent.stall.schedule == "serial"
        else _unstarted(wait, absent.stall, at, exact)
    )


def later_warps(stall: Stall, at: Line | None = None, exact: bool = True) -> facts.LaterWarps:
    absent = groups.absent_groups(stall.residents, stall.started, stall.waiting_to_start, None)[-1]
    threads = Threads(phrases.counted(absent.count, "thread"), absent.count, tuple(absent.spans))
    return facts.LaterWarps(threads, at, observed=exact)


def _unstarted(wait: Wait, stall: Stall, at: Line, exact: bool) -> facts.Unstarted:
    residents, card, info, noun = stall.residents, stall.card, stall.kernel.info, stall.kernel.block_noun
    size, shared = residents.block_size, stall.arguments.launch.shared_bytes
    left, fits = residents.grid_size - stall.started, residency.capacity(card, info, size, shared)
    plain = residency.capacity(card, info, size, shared, info.plain_registers)
    spans = (Span([(stall.started, residents.grid_size - 1)], [(0, size - 1)]),) if stall is wait.stall else ()
    return facts.Unstarted(
        at,
        Threads(phrases.counted(left, noun), left * size, spans),
        left,
        noun,
        residents.grid_size,
        fits,
        card.sms,
        residency.limit(card, info, size, shared),
        len(residents.blocks),
        len(wait.search.stalls) > 1,
        (info.plain_registers, plain) if info.plain_registers and plain != fits else None,
        observed=exact,
    )
