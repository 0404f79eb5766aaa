"""What all waits have in common. A wait finds out who could end it, and gathers facts; it judges and words nothing."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from cudadbg._analysis.evaluate import Mask
from cudadbg._analysis.paths import Paths
from cudadbg._analysis.points import Point
from cudadbg._causes import facts, phrases
from cudadbg._causes.evidence import Waiting, WaitKind
from cudadbg._causes.facts import Fact, Line, Threads
from cudadbg._causes.leads import Leads
from cudadbg._causes.past import Past, Watched
from cudadbg._causes.search import WriterSearch
from cudadbg._state.stall import Stall, Thread


class Link(NamedTuple):
    """The stuck thread that would have to move first."""

    provider: Thread
    deed: Any  # as in `facts.Provider`
    point: Point | None = None  # where it would do that
    exact: bool = True
    is_only_parked: bool = False
    taken_at: Line | None = None


class Wait(ABC):
    """Threads at one place that wait for the same thing, as seen from one of them."""

    kind: WaitKind

    def __init__(self, thread: Thread, search: WriterSearch) -> None:
        self.thread, self.search = thread, search
        self.stall, self.place = thread.stall, thread.place

    @property
    @abstractmethod
    def key(self) -> Hashable:
        """Equal for two threads of one place if they wait for the same thing."""

    @abstractmethod
    def members(self) -> Mask: ...

    @abstractmethod
    def follow(self) -> Link | None: ...

    def subject(self) -> Iterable[Fact]:
        """What it waits for, and how things stand."""
        return ()

    def study(self, past: Past) -> Iterable[Fact]:
        """All that takes longer to find out, with what is most worth telling first."""
        return ()

    def watched(self) -> Watched:
        return Watched(self.stall)

    @property
    def is_sync(self) -> bool:
        return self.kind in ("barrier", "warp-sync")

    @cached_property
    def link(self) -> Link | None:
        return self.follow()

    def seen(self, more: Iterable[Fact] = ()) -> Waiting:
        found = [*self.subject(), *more]
        if link := self.link:
            provider = link.provider
            who = self.threads(provider.alone, provider.stall).name
            at = link.point and self.line(link.point, provider.stall)
            found.append(facts.Provider(who, link.deed, at, link.taken_at, link.is_only_parked, observed=link.exact))
        return Waiting(
            self.kind, self.line_of(self.place.frames), self.threads(self.members()), self.is_sync, tuple(found)
        )

    def studied(self, past: Past, cycle: Sequence[Wait]) -> Waiting:
        found = list(self.study(past))
        onward = Paths(self.stall.kernel.plan.program, None).explore(self.place.resumes, again=False)
        if self.link and all(each.place.point in onward for each in cycle if each.place is not self.place):
            found.append(facts.Foremost())
        return self.seen(found)

    def line(self, point: Point, stall: Stall | None = None) -> Line:
        return self.line_of((stall or self.stall).kernel.frames(point))

    def line_of(self, frames: Any) -> Line:
        """With its callers only if it has several."""
        own = [each for each in frames if each.user]
        is_plain = len(own) > 1 and len(self.search.chains_to.get((own[0].file, own[0].line), "..")) == 1
        return phrases.line_of(self.stall.kernel.catalogue, own[:1] if is_plain else frames)

    def threads(self, chosen: Mask, stall: Stall | None = None) -> Threads:
        stall = stall or self.stall
        named, name = phrases.who(stall, chosen), stall.kernel.name
        alike = sorted(each.residents.launch for each in self.search.stalls if each.kernel.name == name)
        if len(alike) > 1:
            named += f" of {name} (launch {alike.index(stall.residents.launch) + 1} of the {len(alike)} running)"
        elif len(self.search.stalls) > 1:
            named += f" of {name}"
        return Threads(named, int(chosen.sum()))

    def away(self, threads: Mask) -> Iterator[facts.Away]:
        """Where these threads are instead."""
        layout = self.stall.layout
        for place in layout.among(threads)[:3]:
            others = threads & layout.members(place)
            operand = int(layout.operands[others][0])
            barrier = operand & 0xFF if place.state == "at-barrier" and operand else None
            yield facts.Away(self.threads(others), self.line_of(place.frames), barrier)

    def exited_neighbours(self) -> Iterator[facts.Exited]:
        stall = self.stall
        gone = stall.rows(self.thread.row) & ~stall.residents.live & ~stall.waiting_to_start
        gone[:, stall.residents.block_size :] = False
        if gone.any():
            yield facts.Exited(self.threads(gone))

    def leads(self, past: Past) -> Leads:
        return Leads(self.stall, past, self.place.frames)
