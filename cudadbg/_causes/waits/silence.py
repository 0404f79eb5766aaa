"""What to say about a poll that nobody alive will answer."""

from __future__ import annotations

import numpy as np

from cudadbg._analysis.points import Point
from cudadbg._causes import phrases
from cudadbg._causes.waits.base import Finding, Party, Wait
from cudadbg._causes.waits.reads import shown
from cudadbg._causes.writers import Cohort, Indices, Wanted, Write, is_shared

_PLAIN_READ = "The read is neither volatile nor atomic: without probes, the compiler may hoist it or drop the loop."


def never_signalled(wait: Wait, wanted: Wanted, name: str) -> Finding:
    details = [wait.statement()]
    finding = Finding(
        "never-signalled", f"nobody is left to give {name} the value that {wait.line} waits for.", details, ""
    )
    unreached = None if wanted.is_out_of_reach else wait.search.unreached(wait.stall, wanted)
    if wanted.is_out_of_reach:
        details.append(f"It has {wanted.mask.bit_count()} bits, too few for that value.")
        finding.fix = f"give {name} a wider type." if wanted.poll.mask is None else "compare both under the same mask."
    elif not _blame_host(wait, wanted, name, finding):
        _blame_kernel(wait, wanted, name, finding, unreached)
        if wait.stall.kernel.hides_code:
            finding.proven = False
            details.append("Recursive calls and calls through pointers were not searched for a writer.")
        if later := wait.search.absent(wait.thread, wanted, repeats=True):
            finding.proven = False
            line = later.offer.cohort.arguments.kernel.line(later.offer.point)
            details.append(f"A later launch could write it on {line}, but cannot start until this one has finished.")
    if unreached:
        _tell_of_unreached(wait, unreached, finding)
    if not wanted.poll.access.is_strong and not (wait.place.loop and wait.place.loop.meets):
        details.append(_PLAIN_READ)
    if wait.search.has_unknown_work and not is_shared(wanted):
        finding.proven = False
        details.append("Work whose writes are unknown is queued behind this launch.")
    return finding


def _tell_of_unreached(wait: Wait, point: Point, finding: Finding) -> None:
    stall, line = wait.stall, wait.stall.kernel.line(point)
    is_sample = wait.search.whole_grid(stall).is_sample
    among = "in a sample of the blocks" if is_sample else "of this launch"
    finding.details.append(f"No thread {among} meets the conditions that lead to the write on {line}.")
    finding.proven = finding.proven and not is_sample
    if is_sample and stall.started < stall.residents.grid_size:
        finding.details.append("If another block does, it may be one of those that have no room to start.")
    check = f"check the conditions before {line} against the launch's shape and arguments."
    is_outside = finding.party and finding.party.kind in ("host", "queued")
    first, second = (finding.fix, check) if is_outside else (check, finding.fix)
    finding.fix = f"{first} Otherwise, {second}"
    finding.related = [*filter(None, [stall.kernel.user_frame(point)]), *finding.related]


def _host_calls(wait: Wait) -> list[str]:
    host = wait.search.surroundings.host
    return [each.call for each in host.threads if each.state == "waiting" and each.call] if host else []


def _blame_host(wait: Wait, wanted: Wanted, name: str, finding: Finding) -> bool:
    surroundings, address = wait.search.surroundings, wanted.address or 0
    buffer = wait.stall.arguments.memory.holding(address)
    for work in surroundings.held_back:
        if work.writes and 0 <= address - work.writes[0] < work.writes[1]:
            finding.details.append(f"{work.call} would write it, but is queued behind this launch.")
            finding.fix = "make that copy in a non-blocking stream of its own, so that it does not wait for the kernel."
            finding.party = Party("queued", work.call, "queued behind this launch", "would write it")
            return True
    calls = _host_calls(wait)
    if not buffer or buffer.kind not in ("host", "managed") or not calls:
        return False
    if buffer.kind == "managed" and any(wait.search.anyone(wait.stall, wanted)):
        return False
    finding.details.append(
        f"It is in {buffer.kind} memory, but the host is inside {calls[0]}, waiting for this launch."
    )
    finding.fix = f"have the host write {name} before it calls {calls[0]}, or from another thread."
    finding.party = Party("host", "the host", f"waits for this launch in {calls[0]}", "could write it")
    if buffer.kind == "managed" and (near := signals_nearby(wait, wanted)):
        finding.details.append(f"The write on {wait.stall.kernel.line(near[0].point)} goes elsewhere in that buffer.")
        finding.fix += " If a thread was meant to write it, have it write the element and field that are polled."
    return True


def _blame_kernel(wait: Wait, wanted: Wanted, name: str, finding: Finding, unreached: Point | None) -> None:
    stall, kernel = wait.stall, wait.stall.kernel
    cohort = wait.search.whole_grid(stall)
    found = [each for each in wait.search.anyone(stall, wanted) if each[0].point != wanted.point]
    finding.fix = f"make sure that some thread writes {name} on every path, and that it is reset before each launch."
    if not found:
        if near := signals_nearby(wait, wanted):
            _blame_other_writes(wait, wanted, name, finding, near)
        elif not unreached:
            _blame_no_write(wait, name, finding)
        return

    def is_dud(write: Write, threads: Indices, exact: bool) -> bool:
        bits, known = (cohort.pick(each, threads) for each in write.value)
        return bool(exact and known.all() and not wanted.accepts(bits).any())

    # Of those that store a wrong value, the first usually only sets the word up.
    candidates = [each for each in found if not is_dud(*each)] + [each for each in found[::-1] if is_dud(*each)]
    write, threads, exact = max(
        candidates, key=lambda each: (each[0].is_signal, each[2], not _counts_away(each[0], wanted, cohort))
    )
    line, finding.proven = kernel.line(write.point), exact
    finding.related = list(filter(None, [kernel.user_frame(write.point)]))
    writers = np.unique(cohort.evaluator.blocks[threads // cohort.members.shape[1]])
    all_live = bool(np.isin(writers, stall.residents.blocks).all())
    after_wait = write.point in wait.search.cohort(stall, wait.place).reach(again=False)
    polled = np.unique(stall.polls["address"][stall.layout.members(wait.place)])
    if is_dud(write, threads, exact):
        values = [
            shown(wanted, each % 2**wanted.bits) for each in np.unique(cohort.pick(write.value.bits, threads)).tolist()
        ]
        what = phrases.listed(values) if len(values) <= 3 else f"values from {values[0]} to {values[-1]}"
        finding.details.append(f"The write on {line} only ever stores {what} there.")
        finding.fix = f"make the value written agree with the one awaited, and reset {name} before each launch."
    elif wanted.rows and len(wanted.rows) == 1 and wait.thread.block not in writers and not cohort.is_sample:
        finding.details.append(f"Each block has its own {name}, and this block skips the write on {line}.")
        finding.fix = "signal between blocks through global memory, or make that write in every block."
        return
    elif after_wait and not exact and all_live and len(polled) > 1:
        finding.kind, finding.summary = "wait-cycle", f"the threads on {wait.line} seem to wait for one another."
        finding.details.append(f"The only write that could answer, on {line}, comes after this same wait.")
        finding.fix = "let one of them signal without waiting first."
    elif exact and len(writers) == 1 and not all_live and not cohort.is_sample:
        writer = phrases.block_name(stall, int(writers[0]))
        finding.details.append(phrases.sentence(f"{writer}, which could write it on {line}, has exited"))
    elif after_wait and all_live:
        finding.details.append(
            f"The write on {line} comes after this same wait, and no thread that could make it gets past."
        )
    else:
        finding.details.append(
            f"It is written on {line}, but every thread has made that write or can no longer reach it."
            if exact
            else f"The write on {line} might go there, but no thread was found that would still make it."
        )
        if after_wait and not exact and len(polled) > 1:
            finding.details.append("That write comes after this same wait, so they may be waiting for one another.")
        if write.is_count:
            _blame_count(wait, wanted, name, write, finding)
        if len({each.is_count for each, _, _ in found}) > 1:
            finding.fix += (
                " If it is reset within the launch, a slow thread can miss the value: wait on a round number instead."
            )
    if not all_live and finding.kind == "never-signalled":
        finding.party = Party("exited", "other threads", "exited", f"could write it on {line}")


def _counts_away(write: Write, wanted: Wanted, cohort: Cohort) -> bool:
    """Whether it adds to a count that must fall, or takes from one that must rise."""
    if "add" not in write.access.instruction.mods or wanted.value is None or wanted.awaited is None:
        return False
    bits, known = cohort.evaluator.value(write.access.value, write.point)
    subtracts = bits >> np.uint64(wanted.bits - 1) & np.uint64(1) == 1
    return bool(known.all() and (subtracts == (wanted.value < wanted.awaited)).all())


def signals_nearby(wait: Wait, wanted: Wanted) -> list[Write]:
    """Those to the same buffer, beginning with any that store the value awaited."""
    anywhere = Wanted(wanted.poll, wanted.point, wanted.regions, None, None, None)
    body = set(wait.place.loop.code.body(wait.place.loop.loop)) if wait.place.loop else set()
    near = [
        write
        for write, _, _ in wait.search.anyone(wait.stall, anywhere)
        if write.is_signal and None not in write.regions and write.point.instruction not in body
    ]
    return sorted(near, key=lambda write: not (write.value.known.all() and wanted.accepts(write.value.bits).any()))


def _blame_no_write(wait: Wait, name: str, finding: Finding) -> None:
    kernel = wait.stall.kernel
    finding.details.append("No write to it was found." if kernel.hides_code else f"Nothing in {kernel.name} writes it.")
    finding.fix = f"write {name} before this wait begins, or from work that can run beside this launch."
    if call := next((each for each in _host_calls(wait) if not each.endswith("Synchronize")), None):
        finding.details.append(f"The host waits for this launch in {call}, so it cannot start anything after that.")


def _blame_other_writes(wait: Wait, wanted: Wanted, name: str, finding: Finding, near: list[Write]) -> None:
    """No thread writes this word, though some write its neighbours."""
    stall, kernel, cohort = wait.stall, wait.stall.kernel, wait.search.whole_grid(wait.stall)
    for write in near:
        addresses, known = cohort.evaluator.address(write.access, write.point)
        rows = np.flatnonzero((known & (addresses == np.uint64(wanted.address or 0)) & cohort.members).any(axis=1))
        if len(rows) == 1:
            owner = phrases.block_name(stall, int(cohort.evaluator.blocks[rows[0]]))
            told = f"in {owner}, the thread whose element this is never gets to the write on {kernel.line(write.point)}"
            finding.details.append(phrases.sentence(told))
            finding.fix = f"make that write on every path, or do not wait for {name}."
            break
    else:
        write = near[0]
        finding.details.append(
            f"The write on {kernel.line(write.point)} goes to other elements; no thread writes this one."
        )
        finding.fix = "use the same index where it is written and where it is polled, or do not wait for this element."
    finding.related = list(filter(None, [kernel.user_frame(write.point)]))


def _blame_count(wait: Wait, wanted: Wanted, name: str, write: Write, finding: Finding) -> None:
    finding.fix = f"let every arrival that is awaited happen, and reset {name} before each launch."
    mods, operand = (
        write.access.instruction.mods,
        wait.thread.number(wait.stall.evaluator.value(write.access.value, write.point)),
    )
    if wanted.value is None or wanted.awaited is None or operand is None:
        return
    rises = "inc" in mods or ("add" in mods and 0 < operand < 2**31)
    if "inc" in mods and wanted.poll.relation in ("eq", "ge") and operand < wanted.awaited:
        finding.details.append(f"That increment goes back to 0 after {operand}.")
        finding.fix = "count with atomicAdd, or give the increment a bound above the value awaited."
    elif rises and wanted.poll.relation == "eq" and 0 < wanted.awaited < wanted.value < 2**31:
        finding.details.append("The count is already past that value.")
        finding.fix = f"reset {name} before each launch, wait for the number that really arrive, and wait with `<`."
