"""Waits at barriers and warp syncs, and of lanes that are parked."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from cudadbg._analysis.evaluate import Mask
from cudadbg._analysis.points import Point
from cudadbg._analysis.syncs import only_arrives, sync_of
from cudadbg._causes import facts
from cudadbg._causes.facts import Fact, Line
from cudadbg._causes.influences import influences_on
from cudadbg._causes.origins import Origins
from cudadbg._causes.past import Past
from cudadbg._causes.waits.absence import later_warps
from cudadbg._causes.waits.base import Link, Wait
from cudadbg._ptx import effects
from cudadbg._state.barriers import at_sync
from cudadbg._state.snapshot import beside, lane_bits
from cudadbg._state.stall import Stall, Thread

_COLLECTIVES = re.compile(r"\b(?:cub|cooperative_groups)::")  # whose callers give no mask


def likeliest(stall: Stall, threads: Mask) -> Thread | None:
    """Of several that are all needed, one that spins says most about why."""
    for states in (("spinning",), ("at-mbarrier",), ("at-warp-sync", "at-barrier"), ("parked",)):
        if (chosen := threads & stall.layout.at(*states)).any():
            return stall.first(chosen)
    return None


class _Gathering(Wait):
    def call_site(self, point: Point) -> Line:
        """A function that wraps an arrival for several callers says less than the call does."""
        return self.line_of(self.line(point).frames[1:2] or self.stall.kernel.frames(point))

    def about_place(self, past: Past, partners: Iterable[Point] = (), strays: Iterable[Point] = ()) -> Iterator[Fact]:
        """The branches that lead around it and its partners, and where its count or mask comes from."""
        found, partners = self.leads(past), list(partners)
        yield from (facts.Partner(self.call_site(each)) for each in partners)
        yield from (facts.Partner(self.call_site(each), is_same=False) for each in strays)
        yield from found.of_needed([*filter(None, [self.place.point]), *partners])
        yield from found.of_wait("operand", self.place.point)
        origins, points = Origins(self.stall, past), [*filter(None, [self.place.point]), *partners]
        yield from origins.of_inputs(influences_on(points), "test")
        yield from origins.of_inputs(influences_on(points, whether_run=True), "way")
        yield from (*origins.of_constants(self.place.frames), *origins.of_shape())


class BarrierWait(_Gathering):
    kind = "barrier"

    @property
    def _is_cluster(self) -> bool:
        return bool(self.place.sync and self.place.sync.kind == "cluster")

    @property
    def _operand(self) -> int:
        return int(self.thread.of(self.stall.layout.operands))

    @property
    def key(self) -> Hashable:
        return int(self.stall.clusters[self.thread.row]) if self._is_cluster else (self.thread.row, self._operand)

    @cached_property
    def _scope(self) -> Mask:
        stall, row = self.stall, self.thread.row
        return stall.rows(stall.clusters == stall.clusters[row] if self._is_cluster else row)

    @cached_property
    def _arrived(self) -> Mask:
        here = self._scope & at_sync(self.stall, "cluster" if self._is_cluster else "barrier")
        return here if self._is_cluster else here & (self.stall.layout.operands & 0xFF == self._operand & 0xFF)

    @property
    def _missing(self) -> Mask:
        return self._scope & self.stall.residents.live & ~self._arrived

    @property
    def _expected(self) -> int:
        return self._operand >> 8 or int(
            (self._scope & (self.stall.residents.live | self.stall.waiting_to_start)).sum()
        )

    def members(self) -> Mask:
        return self._arrived & self.stall.layout.alike(self.place)

    def follow(self) -> Link | None:
        # A barrier for the whole block is also released by an exit; one with a count is not.
        able = self._missing
        if self._operand >> 8:
            able = np.logical_or.reduce([self.stall.rows([]), *(threads for _, threads in self._arrivals)])
        provider = likeliest(self.stall, able)
        return provider and Link(provider, "join-barrier")

    @cached_property
    def _arrivals(self) -> list[tuple[Point, Mask]]:
        """Where the missing threads could yet come to this barrier."""
        stall, found = self.stall, []
        for place in stall.layout.among(self._missing):
            for point, threads in self.search.cohort(stall, place).reach().items():
                instruction, sync = point.instruction, sync_of(point.instruction)
                if (sync and sync.kind == "barrier") or (
                    only_arrives(instruction) and "cluster" not in instruction.mods
                ):
                    number, known = stall.evaluator.value(effects.sources(instruction)[0], point)
                    able = stall.layout.members(place) & threads & (~known | (number == self._operand & 0xFF))
                    found += [(point, able & self._missing)] if (able & self._missing).any() else []
        return found

    def subject(self) -> Iterator[Fact]:
        name: Any = "cluster" if self._is_cluster else self._operand & 0xFF if self._operand else "block"
        yield facts.Arrivals(name, self._expected, int(self._arrived.sum()))
        points = [point for point, _ in self._arrivals] if self._operand >> 8 else []
        if points and all(only_arrives(each.instruction) for each in points):
            yield facts.LaterArrival(self.call_site(points[0]))

    def study(self, past: Past) -> Iterator[Fact]:
        stall = self.stall
        if self.link:
            if (self._arrived | self._missing).sum() < self._expected:  # unless they arrived as they left
                yield from (facts.Exited(each.who, observed=False) for each in self.exited_neighbours())
        elif (self._scope & stall.waiting_to_start).any():
            yield later_warps(stall)
        elif not self._missing.any() and not self._operand >> 8:
            others = [place for place in stall.layout.among(self._arrived) if place is not self.place]
            yield facts.SplitWarp(tuple(self.line_of(place.frames) for place in others))
        else:
            yield from [*self.away(self._missing), facts.NoWayThere()] if self._missing.any() else ()
            if self._expected > stall.residents.block_size:
                yield facts.BlockTooSmall(stall.residents.block_size)
            yield from self.exited_neighbours()
        numbers = dict(self._numbered()) if self._operand else {}
        partners = [point for point, number in numbers.items() if number in (None, self._operand & 0xFF)]
        awaited = {number for point, number in numbers.items() if not only_arrives(point.instruction)}
        strays = [point for point, number in numbers.items() if not awaited & {None, number} and point not in partners]
        yield from self.about_place(past, [each for each in partners if each != self.place.point], strays)

    def _numbered(self) -> Iterator[tuple[Point, int | None]]:
        """The instructions that can arrive at a barrier, each with its number if all threads are known to give one."""
        for point in self.stall.kernel.points:
            instruction, sync = point.instruction, sync_of(point.instruction)
            if (sync and sync.kind == "barrier") or (only_arrives(instruction) and "cluster" not in instruction.mods):
                number, known = self.stall.evaluator.value(effects.sources(instruction)[0], point)
                is_own = (~known | (number == self._operand & 0xFF)).any()
                is_one = known.all() and (number == number.flat[0]).all()
                if is_own or is_one:
                    yield point, int(number.flat[0]) if is_one else None


class WarpWait(_Gathering):
    kind = "warp-sync"

    @property
    def _mask(self) -> int:
        return int(self.thread.of(self.stall.layout.operands))

    @property
    def key(self) -> Hashable:
        return self.thread.row, self.thread.column // 32, self._mask

    def members(self) -> Mask:
        layout = self.stall.layout
        return beside(self.thread.alone) & layout.members(self.place) & (layout.operands == self._mask)

    @cached_property
    def _missing(self) -> Mask:
        stall, warp = self.stall, beside(self.thread.alone)
        named = np.array([self._mask >> column % 32 & 1 for column in range(warp.shape[1])], np.bool_)
        return warp & named & stall.residents.live & ~stall.layout.alike(self.place)

    def follow(self) -> Link | None:
        provider = likeliest(self.stall, self._missing)
        return provider and Link(provider, "join-sync")

    def subject(self) -> Iterable[Fact]:
        came, missing = (int(self.thread.of(lane_bits(each))) for each in (self.members(), self._missing))
        return [facts.WarpMask(self._mask, came, missing)]

    def study(self, past: Past) -> Iterator[Fact]:
        if any(_COLLECTIVES.search(each.function or "") for each in self.place.frames if not each.user):
            yield facts.InCollective()
        yield from self.about_place(past)


class ParkedWait(_Gathering):
    kind = "parked"

    @property
    def key(self) -> Hashable:
        return self.thread.row, self.thread.column // 32

    def members(self) -> Mask:
        return beside(self.thread.alone) & self.stall.layout.members(self.place)

    def follow(self) -> Link | None:
        provider = likeliest(self.stall, beside(self.thread.alone) & ~self.stall.layout.at("parked"))
        return provider and Link(provider, "rejoin")
