"""All that is known about why a launch stands still. Rules see nothing else, so it can be saved and judged later."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from functools import reduce
from typing import TYPE_CHECKING, Literal, TypeVar

from msgspec import Struct

from cudadbg._causes.facts import Fact, Line, Threads

WaitKind = Literal["poll", "lock", "barrier", "warp-sync", "mbarrier", "loop", "parked", "host"]
F = TypeVar("F", bound=Fact)


def _kinds(base: type[Fact]) -> Iterator[type[Fact]]:
    for each in base.__subclasses__():
        yield from [each, *_kinds(each)]


if TYPE_CHECKING:
    AnyFact = Fact
else:
    AnyFact = reduce(operator.or_, _kinds(Fact))


class Waiting(Struct, frozen=True):
    """Threads at one place that wait for the same thing."""

    kind: WaitKind
    at: Line
    who: Threads
    is_sync: bool  # to its callers it is a barrier, whatever it is made of
    facts: tuple[AnyFact, ...]

    def one(self, kind: type[F]) -> F | None:
        return next(iter(self.all(kind)), None)

    def all(self, kind: type[F]) -> list[F]:
        return [each for each in self.facts if isinstance(each, kind)]


class Root(Struct, frozen=True):
    """One wait that nobody who is stuck could end, or the waits of a cycle in order."""

    waits: tuple[Waiting, ...]
    is_cycle: bool = False

    def ends(self, *kinds: WaitKind) -> list[Waiting]:
        """Its wait, if it is of such a kind and in no cycle."""
        return [] if self.is_cycle else self.among(*kinds)

    def among(self, *kinds: WaitKind) -> list[Waiting]:
        return [each for each in self.waits if each.kind in kinds]


class Evidence(Struct, frozen=True):
    roots: tuple[Root, ...]
    is_hung: bool
    language: str = "cuda"
