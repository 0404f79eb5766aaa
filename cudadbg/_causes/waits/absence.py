"""What to say when the threads that a wait needs have not started."""

from __future__ import annotations

from cudadbg._causes import fixes, phrases
from cudadbg._causes.search import Absent
from cudadbg._causes.waits.base import Finding, Party, Wait
from cudadbg._report.model import Span
from cudadbg._state import groups, residency
from cudadbg._state.stall import Stall
from cudadbg._symbols.kernels import user_frame


def not_resident(wait: Wait, absent: Absent) -> Finding:
    kernel, point = absent.offer.cohort.arguments.kernel, absent.offer.point
    label = f"{'would' if absent.offer.exact else 'might'} write it on {kernel.line(point)}"
    if absent.stall is None:
        finding = _queued(wait, absent, label)
    elif absent.stall.schedule == "serial":
        finding = one_warp_at_a_time(wait, label)
    else:
        finding = _grid_too_large(wait, absent.stall, label)
    finding.proven = absent.offer.exact
    finding.related = list(filter(None, [user_frame(kernel.frames(point))]))
    return finding


def one_warp_at_a_time(wait: Wait, label: str) -> Finding:
    stall = wait.stall
    absent = groups.absent_groups(stall.residents, stall.started, stall.waiting_to_start, None)[-1]
    return Finding(
        "not-resident",
        "a running warp waits for warps that cannot start until it has finished.",
        [wait.statement(), "The serial schedule runs each warp to its end before the next."],
        "nothing, if the wait is within a block: a GPU keeps all of a block's threads resident together. "
        "Between blocks, use a cooperative launch or two kernels.",
        party=Party(
            "not-started", phrases.counted(absent.count, "thread"), "not started", label, absent.count, absent.spans
        ),
    )


def _grid_too_large(wait: Wait, stall: Stall, label: str) -> Finding:
    residents, card, info, noun = stall.residents, stall.card, stall.kernel.info, stall.kernel.block_noun
    size, shared = residents.block_size, stall.arguments.launch.shared_bytes
    left, fits = residents.grid_size - stall.started, residency.capacity(card, info, size, shared)
    others = phrases.counted(left, noun) if left > 1 else noun
    details = [
        wait.statement(),
        f"The other {others}, which {label}, cannot start until a resident one exits.",
        f"The grid has {residents.grid_size:,} {noun}s and at most {fits:,} fit: {fits // card.sms} on each of "
        f"{card.sms} SMs, set by {residency.limit(card, info, size, shared)}.",
    ]
    plain = residency.capacity(card, info, size, shared, info.plain_registers)
    if plain != fits:
        details.append(f"Without probes the kernel needs {info.plain_registers} registers a thread, and {plain:,} fit.")
    if len(wait.search.stalls) > 1:
        details.append(f"Other launches take room too, so {len(residents.blocks):,} are resident.")
    spans = (
        [Span([(stall.started, residents.grid_size - 1)], [(0, size - 1)])] if stall is wait.search.stalls[0] else []
    )
    return Finding(
        "not-resident",
        "the grid does not fit on the GPU.",
        details,
        fixes.smaller_grid(stall.kernel.module.language, phrases.counted(min(fits, len(residents.blocks)), noun), noun),
        party=Party(
            "not-started", phrases.counted(left, noun), "cannot start until others exit", label, left * size, spans
        ),
    )


def _queued(wait: Wait, absent: Absent, label: str) -> Finding:
    assert absent.work
    name, waiting = absent.offer.cohort.arguments.kernel.name, wait.stall.kernel.name
    host = wait.search.surroundings.host
    is_ordered = bool(host and {work.id for work in host.pending}.intersection(absent.work.after))
    who, first = name, f"launch {name} first"
    if name == waiting:
        name, waiting = f"a later launch of {name}", "this launch"
        who, first = "That launch", "make that launch first"
    why = f"is queued behind {waiting}" if is_ordered else f"has no room on the GPU beside {waiting}"
    return Finding(
        "not-resident",
        f"{waiting} waits for {name}, which cannot start until {waiting} has finished.",
        [wait.statement(), f"{who} {label}, but it {why}."],
        f"{first}. To run both at once, give each a non-blocking stream, "
        "with no event that orders them, and leave room for both.",
        party=Party("queued", name, why, label),
    )
