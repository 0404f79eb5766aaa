"""A wait for another thread, or the host, to write a value."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property

import numpy as np

from cudadbg._analysis.evaluate import Mask
from cudadbg._causes import fixes, phrases
from cudadbg._causes.search import Absent, WriterSearch
from cudadbg._causes.waits import doubts, loops, reads, silence
from cudadbg._causes.waits.absence import not_resident
from cudadbg._causes.waits.base import Finding, Link, Subject, Wait, WaitKind
from cudadbg._causes.writers import Offer, Wanted
from cudadbg._state.stall import Thread
from cudadbg._symbols.kernels import user_frame

# The library headers whose polls are barriers to those who call them.
_BARRIER_HEADERS = frozenset(
    {"sync.h", "cooperative_groups.h", "barrier.h", "barrier_block_scope.h", "barrier", "grid_barrier.cuh"}
)


class PollWait(Wait):
    kind: WaitKind = "poll"

    def __init__(self, thread: Thread, search: WriterSearch, choices: list[Wanted]) -> None:
        super().__init__(thread, search)
        self.choices = choices
        # Failing a provider, the wait is about the first of the reads that every pass makes.
        self.wanted = min(choices, key=lambda each: (not self._is_regular(each), each.point.instruction.index))
        self.absent: Absent | None = None

    def _is_regular(self, wanted: Wanted) -> bool:
        facts = self.place.loop
        return bool(
            facts and wanted.point.code is facts.code and facts.code.on_every_pass(wanted.point.block, facts.loop)
        )

    @property
    def key(self) -> Hashable:
        first = self.choices[0]
        return first.address, first.awaited, first.rows and first.rows[0], self._main.address

    def members(self) -> Mask:
        stall, record = self.stall, self.stall.polls[self.thread.row, self.thread.column]
        threads = stall.layout.members(self.place)
        if self.choices[0].address is not None and record["address"]:
            threads &= stall.polls["address"] == record["address"]
        if (main := self._main) is not self.choices[0] and main.address is not None:
            threads &= stall.evaluator.address(main.poll.access, main.point).bits == np.uint64(main.address)
        if self.choices[0].poll.relation:
            threads &= stall.polls["awaited"] == record["awaited"]
        return threads & stall.rows(self.thread.row) if self.choices[0].rows else threads

    @property
    def is_sync(self) -> bool:
        return any(not frame.user and frame.file in _BARRIER_HEADERS for frame in self.place.frames)

    def follow(self) -> Link | None:
        return None if self._stale or self._never_cleared else self.find_writer(strangers=False)

    def find_writer(self, *, strangers: bool) -> Link | None:
        """Sets `absent` instead if the best one has not started."""
        options: list[tuple[int, Wanted, Absent | tuple[Thread, Offer]]] = []
        for wanted in self.choices:
            if absent := self._absent_writer(wanted, strangers):
                options.append((0 if absent.offer.exact else 2, wanted, absent))
            if not (absent and absent.offer.exact) and (
                live := self.search.live(self.thread, wanted, strangers=strangers)
            ):
                options.append((1 if live[1].exact else 3, wanted, live))
        if not options:
            return None
        _, self.wanted, best = min(options, key=lambda option: (option[0], option[1] is not self._main))
        if isinstance(best, Absent):
            self.absent = best
            return None
        return self.link_to(
            *best, "would arrive" if self.is_sync else f"{'would' if best[1].exact else 'might'} write it"
        )

    def _absent_writer(self, wanted: Wanted, strangers: bool) -> Absent | None:
        """None too if it would only set an abort flag or clean up, while the word that matters goes unwritten."""
        search, main = self.search, self._main
        absent = search.absent(self.thread, wanted, strangers=strangers)
        if absent and reads.is_vague(wanted):
            return None if absent.work and reads.lowness(wanted) > min(map(reads.lowness, self.choices)) else absent
        if absent and wanted.address != main.address:
            is_own = any(search.anyone(self.stall, main)) or search.unreached(self.stall, main)
            return None if is_own and not self._writes_itself(main) else absent
        return absent

    @cached_property
    def _main(self) -> Wanted:
        """Of words that can each end the wait, one that differs between threads, or else the first."""

        def rank(each: Wanted) -> tuple[bool, bool, int]:
            is_common = self.stall.evaluator.address(each.poll.access, each.point).bits.size == 1
            return is_common, not self._is_regular(each), _first_copy(each)

        return min(self.choices, key=rank) if len(self.choices) > 1 else self.choices[0]

    def link_to(self, provider: Thread, offer: Offer, deed: str) -> Link:
        index = np.array([offer.row * offer.cohort.members.shape[1] + offer.column])
        is_parked = provider.place.state == "parked"
        free = is_parked and bool(self.search.reaches_without_sync(offer.cohort, offer.point, index)[0])
        exact = offer.exact and not self._doubts(self._other_words)
        return Link(provider, f"{deed} on {provider.stall.kernel.line(offer.point)}", exact, free)

    @property
    def name(self) -> str:
        return reads.name_of(self.thread, self.wanted)

    def aim(self) -> str:
        return "at a barrier" if self.is_sync else f"for {self.name} {reads.goal(self.wanted)}"

    def subject(self) -> Subject:
        value = self.wanted.value
        return Subject(self.name, reads.goal(self.wanted), None if value is None else reads.shown(self.wanted, value))

    def facts(self) -> list[str]:
        value = self.subject().actual
        return [f"It is {value}."] if value and not self.is_sync else []

    @cached_property
    def _stale(self) -> Finding | None:
        """A plain read may be served from a register or a cache, for ever."""
        for wanted in self.choices:
            if wanted.poll.access.is_strong or wanted.address is None or wanted.value is None:
                continue
            actual = reads.current_value(self.thread, wanted.address, wanted.poll)
            if actual is not None and actual != wanted.value:
                self.wanted = wanted
                read, held = (reads.shown(wanted, each) for each in (wanted.value, actual))
                told = f"The threads keep reading {read}, but memory holds {held}."
                return loops.stale_read(self, self.name, [self.statement(), told], proven=True)
        return None

    @cached_property
    def _never_cleared(self) -> Finding | None:
        return loops.never_cleared(self, self.wanted, self.name) if self.kind == "poll" else None

    def finding(self) -> Finding | None:
        if found := self._stale or self._never_cleared:
            return found
        if self.absent:
            told = self._doubts(self._other_words) + doubts.about_queued(self, self.wanted, self.absent)
            return _hedged(not_resident(self, self.absent), told)
        if self.is_sync:
            return self._short_barrier()
        facts = self.place.loop
        assert facts
        if facts.state and all(each.address is None for each in self.choices):
            return loops.endless_loop(self)
        likely = [self._main]
        if reads.is_vague(self.wanted):
            likely = sorted(self.choices, key=lambda each: (reads.lowness(each), each.point.instruction.index))
        # Of two words that it compares, such as a ring's head and tail, one is its own to move.
        self.wanted = min([*likely, *filter(self._is_regular, self.choices)], key=self._writes_itself)
        finding = silence.never_signalled(self, self.wanted, self.name)
        others = self._other_words
        is_clear = not any(map(reads.is_vague, self.choices))
        if is_clear and not any(self.search.absent(self.thread, each) for each in others):
            if ends := [each for each in others if not each.poll.is_needed and not self._writes_itself(each)]:
                words = doubts.listed_words(self, ends)
                finding.details.append(f"A write to {words} could end the wait too, and none is coming.")
            others = []
        return _hedged(finding, self._doubts(others))

    @property
    def _other_words(self) -> list[Wanted]:
        return [each for each in self.choices if each.address != self.wanted.address]

    def _doubts(self, others: list[Wanted]) -> list[str]:
        if not reads.is_vague(self.wanted):
            others = [each for each in others if not self._writes_itself(each)]
        return [] if self.is_sync else doubts.about_word(self, self.wanted, others)

    def _writes_itself(self, wanted: Wanted) -> bool:
        own, writes = self.thread.flat, self.search.cohort(self.stall, self.place).writes
        return any(exact and own in threads for write in writes for threads, exact in write.writers(wanted))

    def _short_barrier(self) -> Finding:
        stall = self.stall
        scope = stall.rows(self.thread.row if self.wanted.rows else slice(None))
        details = [self.statement()]
        line = user_frame(self.place.frames)
        details += self.elsewhere(scope & stall.layout.where(lambda place: user_frame(place.frames) != line))
        done = 0 if self.wanted.rows else stall.started - len(stall.residents.blocks)
        if done:
            details.append(f"{phrases.counted(done, 'block')} exited, and this barrier still counts them.")
        return Finding(
            "barrier-mismatch",
            f"not all of the group's threads come to the barrier on {self.line}.",
            details[:5],
            fixes.BARRIER,
        )


def _first_copy(wanted: Wanted) -> int:
    """A compiler may turn a loop about, but the copy of its test that it puts ahead keeps the source's order."""
    code, read = wanted.point.code, wanted.point.instruction
    copies = (
        each for each in code.instructions if each.opcode == read.opcode and each.operands[1:] == read.operands[1:]
    )
    return next(copies).index


def _hedged(finding: Finding, told: list[str]) -> Finding:
    finding.proven = finding.proven and not told
    finding.details += told
    return finding
