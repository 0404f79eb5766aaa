"""What the code shows about the writes to a word that nobody alive will answer."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cudadbg._causes import facts, phrases
from cudadbg._causes.facts import Fact
from cudadbg._causes.past import Past, site_of
from cudadbg._causes.waits.base import Wait
from cudadbg._causes.waits.reads import shown
from cudadbg._causes.waits.values import history_of, may_be_left_over, wiped_count
from cudadbg._causes.writers import Cohort, Indices, Wanted, Write


def about_writes(wait: Wait, wanted: Wanted, past: Past) -> Iterator[Fact]:
    stall, search = wait.stall, wait.search
    if wanted.is_out_of_reach:
        yield facts.TooNarrow(wanted.mask.bit_count(), wanted.poll.mask is not None)
        return
    if unreached := search.unreached(stall, wanted):
        is_sample = search.whole_grid(stall).is_sample
        is_crowded = is_sample and stall.started < stall.residents.grid_size
        yield facts.Unreached(wait.line(unreached), may_be_unstarted=is_crowded, observed=not is_sample)
    if found := [each for each in search.anyone(stall, wanted) if each[0].point != wanted.point]:
        yield from _about_own_writes(wait, wanted, found, past)
    elif near := signals_nearby(wait, wanted):
        yield _about_neighbours(wait, wanted, near)
    elif not unreached:
        yield facts.NoWriter(stall.kernel.name, observed=not stall.kernel.hides_code)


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


def _about_own_writes(
    wait: Wait, wanted: Wanted, found: list[tuple[Write, Indices, bool]], past: Past
) -> Iterator[Fact]:
    stall, cohort = wait.stall, wait.search.whole_grid(wait.stall)
    history = history_of(wait, wanted, past)
    ran = {each.site for each in history.writers} if history else set()

    def is_dud(write: Write, threads: Indices, exact: bool) -> bool:
        bits, known = (cohort.pick(each, threads) for each in write.value)
        return bool(exact and known.all() and not wanted.accepts(bits).any())

    def rank(each: tuple[Write, Indices, bool]) -> tuple[bool, ...]:
        return each[0].is_signal, each[2] or site_of(each[0].point) in ran, not _counts_away(each[0], wanted, cohort)

    # Of those that store a wrong value, the first usually only sets the word up.
    duds = [each for each in found[::-1] if is_dud(*each)]
    write, threads, is_placed = max([each for each in found if not is_dud(*each)] + duds, key=rank)
    at, exact = wait.line(write.point), is_placed or site_of(write.point) in ran
    writers = np.unique(cohort.evaluator.blocks[threads // cohort.members.shape[1]])
    all_live = bool(np.isin(writers, stall.residents.blocks).all())
    is_behind = write.point in wait.search.cohort(stall, wait.place).reach(again=False)
    polled = np.unique(stall.polls["address"][stall.layout.members(wait.place)])
    if is_dud(write, threads, is_placed):
        values = np.unique(cohort.pick(write.value.bits, threads)).tolist()
        yield facts.WrongValue(
            at, tuple(shown(wanted, each % 2**wanted.bits) for each in (*values[:3], *values[3:][-1:]))
        )
        if wanted.would_take(0) and may_be_left_over(wait, wanted, past):
            yield facts.LeftOver()
    elif wanted.rows and len(wanted.rows) == 1 and wait.thread.block not in writers and not cohort.is_sample:
        yield facts.OwnCopy(at, observed=exact)
    elif is_behind and not exact and all_live and len(polled) > 1:
        yield facts.MutualWait(at, observed=False)
    else:
        is_one = is_placed and len(writers) == 1 and not all_live and not cohort.is_sample
        exited = phrases.block_name(stall, int(writers[0])) if is_one else None
        yield facts.Spent(at, exited, is_behind and all_live and not ran, not all_live, observed=exact)
        if write.is_count and exact and not (is_behind and all_live):
            yield from wiped_count(wait, wanted, past)
            # Without a replay, a store to the word may have wiped some of the count out.
            is_sure = bool(history) or not duds
            yield from _about_count(wait, wanted, write, history.initial if history else None, is_sure)
        elif not history and (last := next((each for each in duds if _leaves(each[0], wanted, write)), None)):
            value = shown(wanted, int(write.value.bits[0, 0]) % 2**wanted.bits)
            yield facts.Overwritten(
                value, at, shown(wanted, wanted.value or 0), wait.line(last[0].point), observed=False
            )


def _leaves(later: Write, wanted: Wanted, answer: Write) -> bool:
    """Whether it comes after a write of the value awaited, and stores what the word holds now."""
    is_after = later.point.code is answer.point.code and later.point.code.precedes(
        answer.point.instruction, later.point.instruction
    )
    is_constant = all(each.value.bits.size == 1 and each.value.known.all() for each in (later, answer))
    return is_after and is_constant and int(later.value.bits[0, 0]) % 2**wanted.bits == wanted.value


def _counts_away(write: Write, wanted: Wanted, cohort: Cohort) -> bool:
    """Whether it adds to a count that must fall, or takes from one that must rise."""
    if "add" not in write.access.instruction.mods or wanted.value is None or wanted.awaited is None:
        return False
    bits, known = cohort.evaluator.value(write.access.value, write.point)
    subtracts = bits >> np.uint64(wanted.bits - 1) & np.uint64(1) == 1
    return bool(known.all() and (subtracts == (wanted.value < wanted.awaited)).all())


def _about_neighbours(wait: Wait, wanted: Wanted, near: list[Write]) -> Fact:
    """No thread writes this word, though some write others of its buffer."""
    cohort = wait.search.whole_grid(wait.stall)
    for write in near:
        addresses, known = cohort.evaluator.address(write.access, write.point)
        rows = np.flatnonzero((known & (addresses == np.uint64(wanted.address or 0)) & cohort.members).any(axis=1))
        if len(rows) == 1:
            owner = phrases.block_name(wait.stall, int(cohort.evaluator.blocks[rows[0]]))
            return facts.Skipped(wait.line(write.point), owner)
    return facts.Elsewhere(wait.line(near[0].point))


def _about_count(wait: Wait, wanted: Wanted, write: Write, initial: int | None, is_sure: bool) -> Iterator[Fact]:
    mods, at, relation = write.access.instruction.mods, wait.line(write.point), wanted.poll.relation
    operand = wait.thread.number(wait.stall.evaluator.value(write.access.value, write.point))
    if (
        wanted.value is None
        or wanted.awaited is None
        or relation in (None, "ne")
        or {"add", "inc", "dec"}.isdisjoint(mods)
    ):
        return
    value, awaited = (wanted.number(each) for each in (wanted.value, wanted.awaited))
    if "inc" in mods and relation in ("eq", "ge") and operand is not None and operand < awaited:
        yield facts.Wraps(at, operand)
    falls = "dec" in mods or ("add" in mods and bool((operand or 0) >> wanted.bits - 1 & 1))
    from_zero = bool(initial) and wanted.would_take((wanted.value - (initial or 0)) % 2**wanted.bits)
    is_past = relation == "eq" and (value < awaited if falls else value > awaited)
    yield facts.Count(at, is_past, from_zero and not falls, observed=is_past or is_sure)
