"""What all waits have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from cudadbg._analysis.evaluate import Mask
from cudadbg._causes import phrases
from cudadbg._causes.search import WriterSearch
from cudadbg._report.model import CauseKind, Frame, Span
from cudadbg._state.stall import Stall, Thread

WaitKind = Literal["poll", "lock", "barrier", "warp-sync", "mbarrier", "loop", "parked"]


@dataclass
class Party:
    """One who could end a wait, but is not waiting."""

    kind: Literal["exited", "not-started", "queued", "host"]
    who: str
    what: str
    label: str  # what it could do
    count: int = 0
    spans: list[Span] = field(default_factory=list)


@dataclass
class Finding:
    kind: CauseKind
    summary: str
    details: list[str]
    fix: str
    proven: bool = True
    related: list[Frame] = field(default_factory=list)  # lines to look at besides the wait's own
    party: Party | None = None


class Link(NamedTuple):
    """The stuck thread that would have to move first."""

    provider: Thread
    label: str  # what it would do
    exact: bool = True
    needs_no_sync: bool = False  # only being parked keeps it from that


class Subject(NamedTuple):
    name: str | None = None
    expected: str | None = None
    actual: str | None = None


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

    @abstractmethod
    def aim(self) -> str:
        """As in "they wait for `flag` to become 1" or "they wait at barrier 1"."""

    @abstractmethod
    def finding(self) -> Finding | None:
        """Why it never ends, when there is no link to follow."""

    def subject(self) -> Subject:
        return Subject()

    def facts(self) -> list[str]:
        """Expected against actual, as sentences."""
        return []

    @property
    def is_sync(self) -> bool:
        return self.kind in ("barrier", "warp-sync")

    @cached_property
    def link(self) -> Link | None:
        return self.follow()

    @cached_property
    def count(self) -> int:
        return int(self.members().sum())

    @property
    def line(self) -> str:
        return self.stall.kernel.catalogue.line(self.place.frames)

    def who(self) -> str:
        return self.name_threads(self.stall, self.members())

    def name_threads(self, stall: Stall, threads: Mask) -> str:
        named, name = phrases.who(stall, threads), stall.kernel.name
        alike = sorted(each.residents.launch for each in self.search.stalls if each.kernel.name == name)
        if len(alike) > 1:
            return f"{named} of {name} (launch {alike.index(stall.residents.launch) + 1} of the {len(alike)} running)"
        return f"{named} of {name}" if len(self.search.stalls) > 1 else named

    def step(self) -> str:
        """Its part in a cycle."""
        assert self.link
        provider = self.link.provider
        name = self.name_threads(provider.stall, provider.alone)
        return " ".join([self.statement(), phrases.sentence(f"{name} {self.link.label}")])

    def elsewhere(self, threads: Mask) -> list[str]:
        """Where these threads are instead."""
        told, layout = [], self.stall.layout
        for place in layout.among(threads)[:3]:
            others = threads & layout.members(place)
            operand = int(layout.operands[others][0])
            where = f" at barrier {operand & 0xFF}" if place.state == "at-barrier" and operand else ""
            line = self.stall.kernel.catalogue.line(place.frames)
            are = phrases.verb(int(others.sum()), "are")
            told.append(phrases.sentence(f"{phrases.who(self.stall, others)} {are} on {line}{where}"))
        return told

    def statement(self) -> str:
        """Who waits where and for what, with how things stand."""
        waits = f"{self.who()} {phrases.verb(self.count, 'wait')} on {self.line} {self.aim()}"
        return " ".join([phrases.sentence(waits), *self.facts()])
