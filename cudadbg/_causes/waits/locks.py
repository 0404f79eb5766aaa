"""A wait for a lock: who took it, and where that thread went."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from cudadbg._analysis.loops import derives_from_memory
from cudadbg._analysis.memory import Access, has_same_address, written_by
from cudadbg._analysis.points import Point
from cudadbg._causes import fixes, phrases
from cudadbg._causes.bypasses import bypasses_of
from cudadbg._causes.search import WriterSearch
from cudadbg._causes.waits import silence
from cudadbg._causes.waits.absence import not_resident
from cudadbg._causes.waits.base import Finding, Link, Party, Subject
from cudadbg._causes.waits.polls import PollWait
from cudadbg._causes.waits.reads import shown
from cudadbg._causes.writers import SWAPS, Cohort, Offer, Wanted
from cudadbg._probe.marks import lock_key
from cudadbg._report.model import Span
from cudadbg._state.arguments import overlap
from cudadbg._state.stall import Stall, Thread
from cudadbg._symbols.kernels import user_frame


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
    facts = thread.place.loop
    assert facts
    swaps = [each for each in facts.inputs if each.code is wanted.point.code]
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
            return self.link_to(holder, offer, f"took it on {self._taken_on}, and would release it")._replace(
                exact=True
            )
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
    def _taken_on(self) -> str:
        assert self.taker
        return (self.taker.stall or self.stall).kernel.line(self.taker.point) if self.taker.point else "an unknown line"

    @property
    def is_sync(self) -> bool:
        return False

    def aim(self) -> str:
        return f"for its turn at {self.name}" if _holds_ticket(self.wanted) else f"for the lock in {self.name}"

    def subject(self) -> Subject:
        return (
            super()
            .subject()
            ._replace(expected=super().subject().expected if _holds_ticket(self.wanted) else "to be free")
        )

    def facts(self) -> list[str]:
        wanted = self.wanted
        if _holds_ticket(wanted) and wanted.value is not None and wanted.awaited is not None:
            return [f"It is {shown(wanted, wanted.value)}, and the ticket held is {shown(wanted, wanted.awaited)}."]
        return super().facts()

    def finding(self) -> Finding | None:
        if self.absent:
            return not_resident(self, self.absent)
        details = [self.statement()]
        finding = Finding("lock-not-released", f"the lock in {self.name} is never released.", details, fixes.RELEASE)
        if self.taker:
            self._tell_of_holder(self.taker, finding)
        elif self._starts_past_every_ticket():
            finding.kind, finding.summary = "never-signalled", f"{self.name} is already past every ticket that waits."
            finding.fix = f"reset {self.name} together with the counter that hands out the tickets."
        elif self._record[0] and not self._is_also_counted():
            finding = silence.never_signalled(self, self.wanted, self.name)
            finding.summary = f"{self.name} was never free, and nobody is left to free it."
            finding.details.insert(len(details), "No thread has ever taken it.")
            finding.fix = f"initialise {self.name} before the launch, or have a thread signal it."
        else:
            finding.proven = False
            details.append("No live thread can get to a write that frees it without taking it first.")
            details += self._missed_release(finding)
        return finding

    def _is_also_counted(self) -> bool:
        """As by the readers of a reader-writer lock, whose takings the probes do not record."""
        return any(write.is_count for write, _, _ in self.search.anyone(self.stall, self.wanted))

    def _starts_past_every_ticket(self) -> bool:
        stall, value = self.stall, self.wanted.value
        return (
            _holds_ticket(self.wanted)
            and value is not None
            and value > int(stall.polls["awaited"][stall.layout.members(self.place)].max())
        )

    def _tell_of_holder(self, taker: Taker, finding: Finding) -> None:
        stall, holder = taker.stall or self.stall, taker.alive
        name = phrases.thread_name(stall, taker.block, taker.thread) if taker.stall else "a thread of an earlier launch"
        took = f"{name} took it on {self._taken_on}"
        finding.related = list(filter(None, [taker.point and stall.kernel.user_frame(taker.point)]))
        if holder and self._wants_it_again(holder):
            finding.summary = f"the thread that holds the lock in {self.name} wants it again."
            finding.details.append(
                phrases.sentence(f"{took}, and now waits for it on {stall.kernel.catalogue.line(holder.place.frames)}")
            )
            finding.related = [*(each for each in holder.place.frames if each.user), *finding.related]
            finding.fix = (
                "release the lock before taking it again, or give the inner call a version that does not lock."
            )
            if holder.place is self.place:
                finding.details += self._missed_release(finding)
            return
        if holder:
            where = stall.kernel.catalogue.line(holder.place.frames)
            finding.details.append(phrases.sentence(f"{took}, and is now on {where}, past any release"))
            finding.proven = holder.place.exact
        else:
            finding.summary = f"the thread that holds the lock in {self.name} has exited."
            finding.details.append(phrases.sentence(f"{took}, and exited without releasing it"))
            spans = (
                [Span([(taker.block, taker.block)], [(taker.thread, taker.thread)])]
                if taker.stall is self.search.stalls[0]
                else []
            )
            finding.party = Party("exited", name, "exited", f"took it on {self._taken_on}", 1, spans)
        finding.details += self._missed_release(finding)

    def _missed_release(self, finding: Finding) -> list[str]:
        """The branch that leads around the release, or the release that writes the wrong value."""
        kernel, search, wanted = self.stall.kernel, self.search, self.wanted
        cohort, releases, likely, duds = search.whole_grid(self.stall), set(), set(), []
        for write, threads, exact in search.anyone(self.stall, wanted):
            if write.point.code.is_used(write.point.instruction):
                continue
            bits, known = (cohort.pick(each, threads) for each in write.value)
            if exact and known.all() and not wanted.accepts(bits).any():
                duds.append((write.point, int(bits[0])))
            elif exact or (write.is_signal and (known.all() or write.is_count or not kernel.hides_code)):
                releases.add(write.point)
                if exact or write.access.instruction.op != "st" or (known & wanted.accepts(bits)).all():
                    likely.add(write.point)
        releases = likely or releases  # the rest may be volatile stores to the data that the lock guards
        if not releases and duds:
            finding.fix = f"write the free value on {kernel.line(duds[0][0])}."
            finding.related += filter(None, [kernel.user_frame(duds[0][0])])
            return [f"The write on {kernel.line(duds[0][0])} stores {duds[0][1]}, which leaves it taken."]
        if not releases and (point := search.unreached(self.stall, wanted)):
            finding.related += filter(None, [kernel.user_frame(point)])
            return [f"No thread of this launch meets the conditions that lead to the release on {kernel.line(point)}."]
        if not releases:
            return (
                [f"Nothing in {kernel.name} releases it."]
                if self.taker and self.taker.stall and not kernel.hides_code
                else []
            )
        taker = self.taker or Taker(self.stall, self.thread.block, self.thread.column, wanted.point)
        if not taker.point or taker.stall is not self.stall:
            return []
        bypasses = [
            each
            for each in bypasses_of(self.stall, taker.block, taker.thread, taker.point, releases)
            # A compiler may give the branch the line of the wait before it, which would point the wrong way.
            if kernel.user_frame(each.branch) != user_frame(self.place.frames)
        ]
        if not bypasses:
            return []
        finding.related += filter(None, [kernel.user_frame(each.branch) for each in bypasses[:3]])
        lines = list(dict.fromkeys(kernel.line(each.branch) for each in bypasses))
        if len(lines) > 1:
            return [f"The branches on {phrases.listed(lines, most=4)} can each lead around a release."]
        return [f"The branch on {lines[0]} leads around the release on {kernel.line(bypasses[0].release)}."]


def is_retry(wanted: Wanted) -> bool:
    """A compare-and-swap that updates a value or looks for a free slot, and so waits for nobody."""
    access = wanted.poll.access
    if "cas" not in access.instruction.mods or not _claims(wanted.point):
        return False
    updates = derives_from_memory(access.code, access.instruction.operands[2]) and wanted.value == wanted.awaited
    return wanted.address is None or updates
