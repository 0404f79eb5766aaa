"""Waits at barriers and warp syncs, and of lanes that are parked."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property

import numpy as np

from cudadbg._analysis.evaluate import Mask
from cudadbg._analysis.points import Point
from cudadbg._analysis.syncs import only_arrives, sync_of
from cudadbg._causes import fixes, phrases
from cudadbg._causes.waits.absence import one_warp_at_a_time
from cudadbg._causes.waits.base import Finding, Link, Subject, Wait
from cudadbg._ptx import effects
from cudadbg._state.barriers import at_sync
from cudadbg._state.snapshot import beside, lane_bits
from cudadbg._state.stall import Stall, Thread


def likeliest(stall: Stall, threads: Mask) -> Thread | None:
    """Of several that are all needed, one that spins says most about why."""
    for states in (("spinning",), ("at-mbarrier",), ("at-warp-sync", "at-barrier"), ("parked",)):
        if (chosen := threads & stall.layout.at(*states)).any():
            return stall.first(chosen)
    return None


class _Gathering(Wait):
    def step(self) -> str:
        """Those that it lacks are the next step's own threads."""
        return self.statement()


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
        return provider and Link(provider, "must arrive")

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

    @property
    def handover(self) -> Point | None:
        """Where the others would arrive, if they only do so without waiting, as a producer does for a consumer."""
        points = [point for point, _ in self._arrivals] if self._operand >> 8 else []
        return points[0] if points and all(only_arrives(each.instruction) for each in points) else None

    def step(self) -> str:
        later = self.handover and f" The rest would arrive on {self.stall.kernel.line(self.handover)}."
        return f"{self.statement()}{later or ''}"

    @property
    def _name(self) -> str:
        if self._is_cluster:
            return "the cluster's barrier"
        return f"barrier {self._operand & 0xFF}" if self._operand else "the block's barrier"

    def aim(self) -> str:
        return f"at {self._name}"

    def subject(self) -> Subject:
        return Subject(self._name, phrases.counted(self._expected, "thread"), f"{int(self._arrived.sum()):,} waiting")

    def facts(self) -> list[str]:
        arrived = int(self._arrived.sum())
        return [f"It needs {self.subject().expected}, and {arrived:,} {phrases.verb(arrived, 'wait')} there."]

    def finding(self) -> Finding:
        stall = self.stall
        if (self._scope & stall.waiting_to_start).any():
            return one_warp_at_a_time(self, "must arrive")
        details = [self.statement()]
        if not self._missing.any() and not self._operand >> 8:
            return self._split_warp(details[0])
        if self._missing.any():
            details.append(" ".join([*self.elsewhere(self._missing), "No path leads from there to this barrier."]))
        size, alive = stall.residents.block_size, int(stall.residents.live[self.thread.row].sum())
        if self._expected > size:
            details.append(f"The block has only {phrases.counted(size, 'thread')}.")
        elif alive < size:
            details.append(
                f"{size - alive:,} of the block's threads have exited, which does not count as arriving here."
            )
        return Finding(
            "barrier-mismatch",
            f"{self._name} on {self.line} counts threads that never come.",
            details,
            f"count only the threads that use it, here perhaps {int(self._arrived.sum()):,}, or have the rest arrive.",
        )

    def _split_warp(self, statement: str) -> Finding:
        stall = self.stall
        others = [place for place in stall.layout.among(self._arrived) if place is not self.place]
        lines = phrases.listed([stall.kernel.catalogue.line(place.frames) for place in others] or ["another line"])
        return Finding(
            "barrier-mismatch",
            "the lanes of one warp wait at different barriers.",
            [statement, f"Other lanes are on {lines}, but a warp must reach __syncthreads() as a whole."],
            fixes.BARRIER,
        )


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
        return provider and Link(provider, "must come")

    def aim(self) -> str:
        return f"for {phrases.lanes(int(self.thread.of(lane_bits(self._missing))))} of the same warp"

    def subject(self) -> Subject:
        here = int(self.thread.of(lane_bits(self.members())))
        return Subject("the warp's mask", f"{self._mask:#010x}", f"{here:#010x}")

    def facts(self) -> list[str]:
        _, expected, actual = self.subject()
        return [f"The mask is {expected}, and the lanes that came make {actual}."]

    def finding(self) -> None:
        return None


class ParkedWait(_Gathering):
    kind = "parked"

    @property
    def key(self) -> Hashable:
        return self.thread.row, self.thread.column // 32

    def members(self) -> Mask:
        return beside(self.thread.alone) & self.stall.layout.members(self.place)

    def follow(self) -> Link | None:
        provider = likeliest(self.stall, beside(self.thread.alone) & ~self.stall.layout.at("parked"))
        return provider and Link(provider, "must rejoin the warp")

    def aim(self) -> str:
        return "for the rest of the warp to rejoin"

    def finding(self) -> None:
        return None
