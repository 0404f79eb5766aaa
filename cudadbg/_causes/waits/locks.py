"""A wait for a lock: who took it, and where that thread went."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from cudadbg._analysis.loops import LoopFacts, derives_from_memory, is_fixed_address
from cudadbg._analysis.memory import Access, has_same_address, written_by
from cudadbg._analysis.points import Point
from cudadbg._causes import facts, phrases
from cudadbg._causes.facts import Fact, Line, Threads
from cudadbg._causes.past import Past, Watched
from cudadbg._causes.search import WriterSearch
from cudadbg._causes.waits import doubts, reads, releases, values
from cudadbg._causes.waits.absence import about_absent
from cudadbg._causes.waits.base import Link
from cudadbg._causes.waits.host import about_host
from cudadbg._causes.waits.polls import PollWait
from cudadbg._causes.writers import SWAPS, Cohort, Offer, Wanted
from cudadbg._probe.marks import lock_key
from cudadbg._report.model import Span
from cudadbg._state.arguments import overlap
from cudadbg._state.stall import Stall, Thread
from cudadbg._target.history import ThreadId


class Taker(NamedTuple):
    """The last thread to have taken the lock."""

    stall: Stall | None  # None if its launch is over
    block: int
    thread: int
    point: Point | None

    @property
    def alive(self) -> Thread | None:
        if not self.stall:
            return None
        residents = self.stall.residents
        row = int(residents.blocks.searchsorted(self.block))
        is_there = row < len(residents.blocks) and residents.blocks[row] == self.block
        return Thread(self.stall, row, self.thread) if is_there and residents.live[row, self.thread] else None


def is_lock(thread: Thread, wanted: Wanted, search: WriterSearch) -> bool:
    """Whether the thread means to take the word for itself, in this loop or once it has seen the word free."""
    if _holds_ticket(wanted):
        return True
    return _means_to_swap(thread, wanted, search) and not search.is_answered_apart(thread.stall, wanted)


def _means_to_swap(thread: Thread, wanted: Wanted, search: WriterSearch) -> bool:
    if _claims(wanted.point):
        return True
    onward = search.cohort(thread.stall, thread.place)
    assert thread.place.loop
    swaps = [each for each in thread.place.loop.inputs if each.code is wanted.point.code]
    swaps += [each.access for each in onward.writes if each.point == wanted.point.at(each.point.instruction)]
    return any(
        has_same_address(each, wanted.poll.access)
        or (wanted.address and _address(thread, wanted, each) == wanted.address)
        for each in swaps
        if not SWAPS.isdisjoint(each.instruction.mods)
        and _claims(wanted.point.at(each.instruction))
        and each.code.is_used(each.instruction)
    )


def _address(thread: Thread, wanted: Wanted, access: Access) -> int | None:
    return thread.number(thread.stall.evaluator.address(access, wanted.point.at(access.instruction)))


def _claims(point: Point) -> bool:
    return point.instruction.op == "atom" and bool(written_by(point.code, point.instruction))


def _holds_ticket(wanted: Wanted) -> bool:
    poll = wanted.poll
    if poll.relation != "eq" or not poll.compared_at or poll.awaited is None:
        return False
    _, made = poll.access.code.origin(poll.awaited, poll.compared_at)
    return bool(made and made.op == "atom" and not {"add", "inc"}.isdisjoint(made.mods))


class LockWait(PollWait):
    kind = "lock"

    @cached_property
    def _record(self) -> tuple[bool, np.void | None]:
        """Whether the table would show a taker, and its entry if it does."""
        wanted = self.wanted
        if wanted.address is None or _holds_ticket(wanted):
            return False, None
        key, index = lock_key(wanted.address, self.thread.block)
        record = self.search.surroundings.locks[index]
        if record["key"] == key and (not wanted.rows or record["launch"] == self.stall.residents.launch):
            return True, record
        plan = self.stall.kernel.plan
        reached = plan.program.reached_from(self.stall.kernel.info.symbol)
        sites = [site for site in plan.sites.values() if site.code in reached]
        takes = [access for site in sites if site.kind == "lock" for access in written_by(site.code, site.instruction)]
        return not record["site_thread"] and any(
            overlap(self.stall.arguments.regions(each), wanted.regions) for each in takes
        ), None

    @cached_property
    def taker(self) -> Taker | None:
        if (record := self._record[1]) is None:
            return None
        thread, number = divmod(int(record["site_thread"]), 1 << 16)
        stall = next((each for each in self.search.stalls if each.residents.launch == record["launch"]), None)
        kernel = (stall or self.stall).kernel
        site = kernel.site(number)
        points = [each for each in kernel.points if site and each.instruction is site.instruction]
        point = points[0] if len(points) == 1 else Point(site.code, site.instruction) if site else None
        if stall and thread >= stall.residents.block_size:
            stall = None
        return Taker(stall, int(record["block"]), thread, point)

    def follow(self) -> Link | None:
        if not (taker := self.taker):
            return self.find_writer(strangers=False)
        holder = taker.alive
        if holder and self._wants_it_again(holder):
            return self.find_writer(strangers=True)
        if holder and (offer := self.search.by(holder, self.thread, self.wanted) or self._parked_release(holder)):
            return self.link_to(holder, offer, "release")._replace(exact=True, taken_at=self._taken_at)
        return self.find_writer(strangers=True)

    def _parked_release(self, holder: Thread) -> Offer | None:
        """A lane's place is only inferred. Having taken the lock, it is past that, even if it seems to be before."""
        stall, start = holder.stall, self.taker and self.taker.point and self.taker.point.following()
        if not start or holder.place.state != "parked" or stall.schedule != "lockstep":
            return None
        cohort = Cohort(stall.arguments, stall.evaluator, [start], holder.alone)
        return cohort.offer(self.wanted, self.search.gates(stall.arguments, self.wanted))

    def _wants_it_again(self, holder: Thread) -> bool:
        polled = [each.stall.polls["address"][each.row, each.column] for each in (holder, self.thread)]
        return bool(holder.of(holder.stall.spinning)) and polled[0] == polled[1] != 0

    @property
    def _taken_at(self) -> Line | None:
        return self.line(self.taker.point, self.taker.stall) if self.taker and self.taker.point else None

    @property
    def is_sync(self) -> bool:
        return False

    def subject(self) -> Iterable[Fact]:
        return [replace(reads.polled(self.thread, self.wanted), is_ticket=_holds_ticket(self.wanted))]

    def watched(self) -> Watched:
        own, taker = super().watched(), self.taker
        return own._replace(threads=[*own.threads, ThreadId(taker.block, taker.thread)]) if taker else own

    def study(self, past: Past) -> Iterator[Fact]:
        wanted, taker = self.wanted, self.taker
        # A lock that this launch took is this launch's to release. Later work that frees it only cleans up.
        if self.absent and not (self.absent.work and taker and taker.stall is self.stall):
            yield about_absent(self, self.absent, past)
            yield from doubts.about_queued(self, wanted, self.absent, past)
            return
        if not _holds_ticket(wanted):
            yield from releases.too_many(self, wanted, past)
            yield from self._never_taken(past)
        if not self.link:
            yield from (each for each in about_host(self, wanted, past) if isinstance(each, facts.QueuedCopy))
            yield self._holder(taker, past) if taker else facts.NoHolder(observed=False)
            if not taker and self._starts_past_every_ticket():
                yield facts.PastTickets()
            own = Taker(self.stall, self.thread.block, self.thread.column, wanted.point)
            holder = taker or own
            take = holder.point if holder.stall is self.stall else None
            yield from releases.missed(
                self, wanted, past, ThreadId(holder.block, holder.thread), take, is_known=bool(taker)
            )
        yield from self.about_value(past)

    def _never_taken(self, past: Past) -> Iterator[facts.NeverTaken]:
        """In this launch, and not because a thread of an earlier one still has it."""
        wanted, taker = self.wanted, self.taker
        if (history := values.history_of(self, wanted, past)) and history.changes:
            earlier = [each for each in history.changes if each.is_earlier]
            # An exchange that fails still changes a word that holds neither of the lock's two values.
            held = [history.initial, *(each.new for each in history.changes[len(earlier) :])]
            is_untouched = len(held) == 1 or (len(held) == 2 and not any(map(wanted.would_take, held)))
            if is_untouched and earlier and not earlier[-1].site:
                yield facts.NeverTaken()
        elif not taker and (history or (self._record[0] and not self._is_also_counted())):
            yield facts.NeverTaken(observed=not self.stall.kernel.hides_code)
        elif taker and not taker.stall:
            starts = [each for each in values.how_it_began(self, wanted, past) if isinstance(each, facts.Start)]
            if any(each.is_latest and each.value == reads.shown(wanted, wanted.value or 0) for each in starts):
                yield facts.NeverTaken()

    def _is_also_counted(self) -> bool:
        """As by the readers of a reader-writer lock, whose takings the probes do not record."""
        return any(write.is_count for write, _, _ in self.search.anyone(self.stall, self.wanted))

    def _starts_past_every_ticket(self) -> bool:
        stall, value = self.stall, self.wanted.value
        last = int(stall.polls["awaited"][stall.layout.members(self.place)].max())
        return _holds_ticket(self.wanted) and value is not None and value > last

    def _is_left_by(self, taker: Taker, past: Past) -> bool:
        """Whether the lock's value is that taking's. It may have been released since, and spoilt by another write."""
        if (history := values.history_of(self, self.wanted, past)) and history.changes:
            last = next((each for each in history.changes[::-1] if self.wanted.would_take(each.old)), None)
            return bool(last and last.thread == (taker.block, taker.thread))
        if not taker.stall or not taker.point:
            return False
        access = written_by(taker.point.code, taker.point.instruction)[0]
        bits, known = taker.stall.evaluator.value(access.value, taker.point)
        return bits.size > 1 or not known.all() or int(bits[0, 0]) % 2**self.wanted.bits == self.wanted.value

    def _holder(self, taker: Taker, past: Past) -> facts.Taken:
        name = (
            phrases.thread_name(taker.stall, taker.block, taker.thread)
            if taker.stall
            else "a thread of an earlier launch"
        )
        spans = (
            (Span([(taker.block, taker.block)], [(taker.thread, taker.thread)]),) if taker.stall is self.stall else ()
        )
        who, holder = Threads(name, 1, spans), taker.alive
        if not holder:
            return facts.Taken(who, self._taken_at, "exited", observed=self._is_left_by(taker, past))
        now = self.line_of(holder.place.frames)
        if self._wants_it_again(holder):
            return facts.Taken(who, self._taken_at, "again", now)
        return facts.Taken(who, self._taken_at, "past", now, observed=holder.place.exact)


def draws_work(loop: LoopFacts, wanted: Wanted) -> bool:
    """A count that only some passes add to hands out work. The loop waits for another word, if it reads one."""
    point = wanted.point
    is_count = _claims(point) and not {"add", "inc"}.isdisjoint(point.instruction.mods)
    return is_count and point.code is loop.code and not loop.code.on_every_pass(point.block, loop.loop)


def is_search(thread: Thread, wanted: Wanted, search: WriterSearch) -> bool:
    """A compare-and-swap whose loop works out its address anew, in a buffer where nothing is ever given back."""
    access, loop = wanted.poll.access, thread.place.loop
    if not loop or "cas" not in access.instruction.mods or access.code is not loop.code:
        return False
    anywhere = Wanted(wanted.poll, wanted.point, wanted.regions, None, None, None)
    writes = (each.point for each, _, _ in search.anyone(thread.stall, anywhere) if None not in each.regions)
    return (
        not is_fixed_address(loop, access)
        and len(loop.code.latches(loop.loop)) == 1
        and all(each.code.is_used(each.instruction) for each in writes)
    )


def is_retry(wanted: Wanted) -> bool:
    """A compare-and-swap that updates a value or looks for a free slot, and so waits for nobody."""
    access = wanted.poll.access
    if "cas" not in access.instruction.mods or not _claims(wanted.point):
        return False
    updates = derives_from_memory(access.code, access.instruction.operands[2]) and wanted.value == wanted.awaited
    return wanted.address is None or updates
