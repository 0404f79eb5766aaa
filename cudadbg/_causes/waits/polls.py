"""A wait for another thread, or the host, to write a value."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from itertools import chain

import numpy as np

from cudadbg._analysis.evaluate import Mask
from cudadbg._analysis.points import Point
from cudadbg._causes import facts, phrases
from cudadbg._causes.evidence import WaitKind
from cudadbg._causes.facts import Fact
from cudadbg._causes.influences import Influences, influences_on
from cudadbg._causes.origins import Origins
from cudadbg._causes.past import Past, Watched, point_of
from cudadbg._causes.search import Absent, WriterSearch
from cudadbg._causes.waits import doubts, loops, reads, silence, values
from cudadbg._causes.waits.absence import about_absent
from cudadbg._causes.waits.base import Link, Wait
from cudadbg._causes.waits.host import about_host
from cudadbg._causes.writers import Offer, Wanted
from cudadbg._state.stall import Thread
from cudadbg._symbols.kernels import user_frame
from cudadbg._target.history import ThreadId

# The library headers whose polls are barriers to those who call them.
_BARRIER_HEADERS = frozenset(
    {"sync.h", "cooperative_groups.h", "barrier.h", "barrier_block_scope.h", "barrier", "grid_barrier.cuh"}
)
_MOST_ANSWERS = 8


class PollWait(Wait):
    kind: WaitKind = "poll"

    def __init__(self, thread: Thread, search: WriterSearch, choices: list[Wanted]) -> None:
        super().__init__(thread, search)
        self.choices = choices
        # Failing a provider, the wait is about the first of the reads that every pass makes.
        self.wanted = min(choices, key=lambda each: (not self._is_regular(each), each.point.instruction.index))
        self.absent: Absent | None = None

    def _is_regular(self, wanted: Wanted) -> bool:
        loop = self.place.loop
        return bool(loop and wanted.point.code is loop.code and loop.code.on_every_pass(wanted.point.block, loop.loop))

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
        if self._stale or self._never_cleared:
            return None
        if not (link := self.find_writer(strangers=False)) and not self.absent and not self.is_sync:
            self.wanted = self._likeliest_word()
        return link

    def _likeliest_word(self) -> Wanted:
        likely = [self._main]
        if reads.is_vague(self.wanted):
            likely = sorted(self.choices, key=lambda each: (reads.lowness(each), each.point.instruction.index))
        # Of two words that it compares, such as a ring's head and tail, one is its own to move.
        rest = [each for each in self.choices if reads.is_vague(likely[0]) or not reads.is_vague(each)]
        return min([*likely, *filter(self._is_regular, rest)], key=self._writes_itself)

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
        return self.link_to(*best, "arrive" if self.is_sync else "write")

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
        return Link(provider, deed, offer.point, exact, free)

    def subject(self) -> Iterable[Fact]:
        return [reads.polled(self.thread, self.wanted)]

    def watched(self) -> Watched:
        words = filter(None, [values.word_of(self, self.wanted)])
        return Watched(self.stall, list(words), [ThreadId(self.thread.block, self.thread.column)])

    @cached_property
    def _stale(self) -> facts.StaleValue | None:
        """A plain read may be served from a register or a cache, for ever."""
        for wanted in self.choices:
            if wanted.poll.access.is_strong or wanted.address is None or wanted.value is None:
                continue
            actual = reads.current_value(self.thread, wanted.address, wanted.poll)
            if actual is not None and actual != wanted.value and wanted.would_take(actual):
                self.wanted = wanted
                return facts.StaleValue(*(reads.shown(wanted, each) for each in (wanted.value, actual)))
        return None

    @cached_property
    def _never_cleared(self) -> facts.OnlySets | None:
        return loops.never_cleared(self, self.wanted) if self.kind == "poll" else None

    def study(self, past: Past) -> Iterator[Fact]:
        wanted = self.wanted
        if self.link:
            pass
        elif found := self._stale or self._never_cleared:
            yield found
        elif self.absent:
            yield about_absent(self, self.absent, past)
            rivals = list(doubts.about_queued(self, wanted, self.absent, past))
            yield from chain(self._doubts(self._other_words), rivals)
            if not rivals:
                return
        elif self.is_sync:
            yield from self._absentees()
        else:
            yield from self._about_silence(past)
        yield from self.about_value(past)

    def _about_silence(self, past: Past) -> Iterator[Fact]:
        wanted, loop = self.wanted, self.place.loop
        writes = list(silence.about_writes(self, wanted, past))
        missed = list(values.missed_value(self, wanted, past))
        yield from missed or (doubts.about_fellows(self, wanted) if len(self.choices) == 1 else ())
        yield from chain(writes, about_host(self, wanted, past))
        if loop and not wanted.poll.access.is_strong and not loop.meets:
            is_unwritten = all(isinstance(each, facts.NoWriter) for each in writes)
            # A host that could write it may have been meant to.
            buffer = self.stall.arguments.memory.holding(wanted.address or 0)
            is_private = not buffer or buffer.kind not in ("host", "managed")
            yield facts.BusyLoop(observed=is_private) if is_unwritten and loop.writes else facts.PlainRead()
        others = self._other_words
        is_clear = not any(map(reads.is_vague, self.choices))
        if is_clear and not any(self.search.absent(self.thread, each) for each in others):
            if ends := [each for each in others if not each.poll.is_needed and not self._writes_itself(each)]:
                yield facts.OtherExits(doubts.named_words(self, ends))
            others = []
        yield from self._doubts(others)
        if not wanted.is_out_of_reach:
            yield from doubts.about_search(self, wanted)

    def about_value(self, past: Past) -> Iterator[Fact]:
        """The word's past, and the lines that bear on the wait."""
        wanted, needed, found = self.wanted, self.answers(past), self.leads(past)
        if not self.is_sync:
            yield from values.who_wrote(self, wanted, past)
        yield from values.how_it_began(self, wanted, past)
        sure = {write.point for write, _, exact in self.search.anyone(self.stall, wanted) if exact}
        yield from (
            facts.Arrival(self.line(each), "init" in each.instruction.mods, observed=each in sure) for each in needed
        )
        loop = self.place.loop
        exits = (
            [wanted.point.at(loop.code.graph.last(each)) for each in loop.code.exiting_blocks(loop.loop)]
            if loop and loop.code is wanted.point.code
            else []
        )
        yield from chain(found.of_tests(exits, "awaited"), found.of_wait("awaited", wanted.point))
        yield from found.of_needed(needed)
        yield from self._set_up(past, exits, needed)

    def _set_up(self, past: Past, exits: list[Point], needed: list[Point]) -> Iterator[Fact]:
        """What the host, and the kernels before this one, gave the wait."""
        wanted, origins = self.wanted, Origins(self.stall, past)
        if wanted.address is not None:
            yield from origins.of_word(wanted.address, wanted.bits // 8, reads.name_of(self.thread, wanted))
        address, test = influences_on([wanted.point]), influences_on(exits)
        test = test._replace(parameters=[each for each in test.parameters if each not in address.parameters])
        uses: dict[facts.Use, Influences] = {
            "test": test,
            "address": address,
            "answer": influences_on(needed, whether_run=True),
            "way": influences_on([wanted.point], whether_run=True),
        }
        for use, influences in uses.items():
            yield from origins.of_inputs(influences, use, besides=wanted.address)
        lines = [each for point in (wanted.point, *exits, *needed) for each in self.stall.kernel.frames(point)]
        yield from chain(origins.of_constants(lines), origins.of_shape())
        for region in wanted.regions:
            yield from origins.of_other_kernels(region)

    def answers(self, past: Past) -> list[Point]:
        """The writes that bear on the word, beginning with the likeliest to have been meant to answer."""
        wanted, stall = self.wanted, self.stall
        history = values.history_of(self, wanted, past)
        found = [self.link and self.link.point if self.link and self.link.provider.stall is stall else None]
        found.append(self.search.unreached(stall, wanted))
        found += [point_of(stall.kernel, each.site) for each in (history.writers if history else ())]
        writes = sorted(
            self.search.anyone(stall, wanted), key=lambda each: (not each[2], not each[0].may_answer(wanted))
        )
        found += [each.point for each, _, exact in writes if exact or (each.is_signal and None not in each.regions)]
        found += [each.point for each in silence.signals_nearby(self, wanted) if each.may_answer(wanted)]
        return list(dict.fromkeys(each for each in found if each and each != wanted.point))[:_MOST_ANSWERS]

    @property
    def _other_words(self) -> list[Wanted]:
        return [each for each in self.choices if each.address != self.wanted.address]

    def _doubts(self, others: list[Wanted]) -> list[facts.Rival]:
        if not reads.is_vague(self.wanted):
            others = [each for each in others if not self._writes_itself(each)]
        return [] if self.is_sync else list(doubts.about_word(self, self.wanted, others))

    def _writes_itself(self, wanted: Wanted) -> bool:
        own, writes = self.thread.flat, self.search.cohort(self.stall, self.place).writes
        return any(exact and own in threads for write in writes for threads, exact in write.writers(wanted))

    def _absentees(self) -> Iterator[Fact]:
        stall, line = self.stall, user_frame(self.place.frames)
        scope = stall.rows(self.thread.row if self.wanted.rows else slice(None))
        yield from self.away(scope & stall.layout.where(lambda place: user_frame(place.frames) != line))
        if self.wanted.rows:
            yield from self.exited_neighbours()
        elif done := stall.started - len(stall.residents.blocks):
            yield facts.Exited(facts.Threads(phrases.counted(done, "block"), done))


def _first_copy(wanted: Wanted) -> int:
    """A compiler may turn a loop about, but the copy of its test that it puts ahead keeps the source's order."""
    code, read = wanted.point.code, wanted.point.instruction
    copies = (
        each for each in code.instructions if each.opcode == read.opcode and each.operands[1:] == read.operands[1:]
    )
    return next(copies).index
