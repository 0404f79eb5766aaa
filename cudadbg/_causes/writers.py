"""Finds the threads that could write what a poll is waiting for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cudadbg._analysis import arithmetic
from cudadbg._analysis.evaluate import UNKNOWN, Evaluator, Mask, Value
from cudadbg._analysis.loops import Poll
from cudadbg._analysis.memory import SHARED_TAG, Access, read_by, written_by
from cudadbg._analysis.paths import Paths, Reached
from cudadbg._analysis.points import Point
from cudadbg._analysis.strides import Stride, stride_of
from cudadbg._state.arguments import Arguments, Region, overlap
from cudadbg._symbols.kernels import Kernel

Indices = NDArray[np.intp]

SWAPS = frozenset({"exch", "cas"})
_SIGNALS = frozenset({"volatile", "release", "relaxed", "wt", "cg", "mmio"})


@dataclass(frozen=True, eq=False)
class Wanted:
    """What one thread waits to read. Whatever is not known is None."""

    poll: Poll
    point: Point
    regions: set[Region]
    address: int | None
    value: int | None
    awaited: int | None
    rows: Sequence[int] | None = None  # for shared memory, its own block, then the others of its cluster

    @property
    def bits(self) -> int:
        return 8 * min(self.poll.access.size or 8, 8)

    def accepts(self, values: NDArray[np.uint64]) -> Mask:
        """Which of these would end the wait, or at least might."""
        poll, values = self.poll, arithmetic.cut(values, self.bits)
        if not poll.relation or self.awaited is None:
            return (
                np.not_equal(values, np.uint64(self.value))
                if self.value is not None
                else np.ones(values.shape, np.bool_)
            )
        masked = values if poll.mask is None else values & np.uint64(poll.mask % 2**64)
        pair = (
            arithmetic.as_number(each, self.bits, poll.signed) for each in (masked, np.array([self.awaited], np.uint64))
        )
        return np.asarray(arithmetic.COMPARE[poll.relation](*pair))

    def would_take(self, value: int) -> bool:
        return bool(self.accepts(np.array([value], np.uint64))[0])

    def number(self, value: int) -> int:
        return int(arithmetic.as_number(np.array([value], np.uint64), self.bits, signed=True)[0])

    @property
    def is_out_of_reach(self) -> bool:
        """Whether what it awaits is too large for the word that it reads."""
        rises = self.poll.relation in ("eq", "ge", "gt")
        return rises and self.awaited is not None and self.awaited > self.mask

    @property
    def mask(self) -> int:
        """The bits of the word that are compared."""
        return (2**self.bits - 1) & (-1 if self.poll.mask is None else self.poll.mask)

    @property
    def is_met(self) -> bool:
        known = self.poll.relation and self.awaited is not None and self.value is not None
        return bool(known) and self.would_take(self.value or 0)


class Offer(NamedTuple):
    """A thread that could make the write."""

    cohort: Cohort
    point: Point
    row: int
    column: int
    exact: bool  # its address is known to match


class Gate(NamedTuple):
    """A poll that a writer may have to get past first."""

    point: Point
    poll: Poll
    is_alone: bool  # its loop polls no other word that could let it through


class Write:
    """One instruction, as the threads of a cohort that can reach it would run it."""

    def __init__(self, cohort: Cohort, point: Point, access: Access, threads: Mask) -> None:
        self.point, self.access = point, access
        self._crew, self._threads = cohort, threads

    @cached_property
    def regions(self) -> set[Region]:
        return self._crew.arguments.regions(self.access)

    @cached_property
    def _index(self) -> tuple[NDArray[np.uint64], Indices, Indices]:
        """The known addresses in order, their threads, and the threads whose address is not known."""
        cohort, threads = self._crew, np.flatnonzero(self._threads)
        bits, known = (cohort.pick(each, threads) for each in cohort.evaluator.address(self.access, self.point))
        order = np.argsort(bits[known], kind="stable")
        return bits[known][order], threads[known][order], threads[~known]

    @cached_property
    def _stride(self) -> Stride:
        return stride_of(self._crew.evaluator, self.access, self.point)

    @cached_property
    def value(self) -> Value:
        """What it leaves in memory."""
        return UNKNOWN if self.is_count else self._crew.evaluator.value(self.access.value, self.point)

    @property
    def is_count(self) -> bool:
        """Whether it works on the value that is there, as opposed to setting one."""
        return self.access.instruction.op != "st" and SWAPS.isdisjoint(self.access.instruction.mods)

    @property
    def is_signal(self) -> bool:
        instruction = self.access.instruction
        return instruction.op != "st" or not _SIGNALS.isdisjoint(instruction.mods)

    def may_answer(self, wanted: Wanted) -> bool:
        """By its value alone."""
        return bool((~self.value.known | wanted.accepts(self.value.bits)).any())

    def writers(self, wanted: Wanted) -> Iterator[tuple[Indices, bool]]:
        """The threads that would write to its address, then those that might, each with which of the two."""
        spaces = {wanted.poll.access.space, self.access.space} - {None}
        if len(spaces) > 1 or wanted.poll.access.is_mbarrier != self.access.is_mbarrier:
            return
        if not overlap(wanted.regions, self.regions):
            return
        addresses, placed, unplaced = self._index
        if wanted.address is None:
            unplaced = np.concatenate((placed, unplaced))
        elif len(addresses):
            low = addresses.searchsorted(np.uint64(max(wanted.address - (self.access.size or 16) + 1, 0)))
            high = addresses.searchsorted(np.uint64(wanted.address + wanted.bits // 8))
            yield self._in_rows(placed[low:high], wanted.rows and wanted.rows[:1]), True
            if low == high and self._crew.is_sample and 0 < low < len(addresses):
                unplaced = np.concatenate((placed[low : low + 1], unplaced))
        elif not self._stride.may_overlap(self.access.size or 16, wanted.address, wanted.bits // 8):
            return
        if self.is_signal or (None not in self.regions and self.access.size == wanted.poll.access.size):
            yield self._in_rows(unplaced, wanted.rows), False

    def _in_rows(self, threads: Indices, rows: Sequence[int] | None) -> Indices:
        if rows is None:
            return threads
        own = threads // self._crew.members.shape[1]
        return threads[own == rows[0] if len(rows) == 1 else np.isin(own, rows)]


# Narrows a write's threads, given which are known to write the awaited value, and whether the address is exact.
Allow = Callable[[Write, Indices, Mask, bool], Mask]


class Cohort:
    """Threads that would all go on from the same points."""

    def __init__(
        self,
        arguments: Arguments,
        evaluator: Evaluator,
        starts: Sequence[Point],
        members: Mask,
        *,
        is_sample: bool = False,
    ) -> None:
        self.arguments, self.evaluator, self.members = arguments, evaluator, members
        self.starts = starts
        self.is_sample = is_sample  # its blocks stand for others between them
        self.examined = 0
        self._paths = Paths(arguments.kernel.plan.program, evaluator)
        self._reached: dict[tuple[frozenset[Point], bool], Reached] = {}
        self._addresses: dict[Point, tuple[Value, Value]] = {}

    def reach(self, stops: frozenset[Point] = frozenset(), *, again: bool = True) -> Reached:
        if (stops, again) not in self._reached:
            self._reached[stops, again] = self._paths.explore(self.starts, stop=stops.__contains__, again=again)
        return self._reached[stops, again]

    def pick(self, array: NDArray[np.generic], threads: Indices) -> np.ndarray:
        if array.size == 1:
            return np.full(len(threads), array[0, 0])
        return np.broadcast_to(array, self.members.shape)[np.divmod(threads, self.members.shape[1])]

    @cached_property
    def writes(self) -> list[Write]:
        found = [
            Write(self, point, access, threads & self.members)
            for point, threads in self.reach().items()
            for access in written_by(point.code, point.instruction)
            if access.space != "local"
        ]
        return sorted(found, key=lambda each: [at.instruction.index for at in each.point.outwards()][::-1])

    def offer(self, wanted: Wanted, gates: Sequence[Gate], allow: Allow | None = None) -> Offer | None:
        """The first whose address is exact, or else the first of all."""
        best = None
        for write in self.writes:
            for threads, exact in write.writers(wanted):
                if not len(threads) or (best and not exact):
                    continue
                self.examined += len(threads)
                bits, known = (self.pick(each, threads) for each in write.value)
                known = known & exact & (write.access.size == wanted.poll.access.size)
                is_constant = (
                    write.value.bits.size == 1
                    and write.value.known.all()
                    and write.access.size == wanted.poll.access.size
                )
                useful = ~(known | is_constant) | wanted.accepts(bits)
                if allow:
                    useful &= allow(write, threads, known, exact)
                threads, known = threads[useful], known[useful]
                passing = np.flatnonzero(self._passes_gates(write, threads, known, wanted, gates))
                if len(passing):
                    row, column = divmod(int(threads[passing[0]]), self.members.shape[1])
                    best = Offer(self, write.point, row, column, exact)
                    if exact:
                        return best
        return best

    def _passes_gates(self, write: Write, threads: Indices, known: Mask, wanted: Wanted, gates: Sequence[Gate]) -> Mask:
        """A thread that must first wait for the very same thing is no help."""
        gates = [gate for gate in gates if gate.point in self.reach()]
        passing = np.ones(len(threads), np.bool_)
        if not gates or not len(threads):
            return passing
        closed = np.array([self._is_closed(gate, threads, known, wanted) for gate in gates])
        while closed.any():
            pattern = closed[:, closed.any(axis=0).argmax()].copy()
            alike = (closed == pattern[:, None]).all(axis=0)
            stops = frozenset(gate.point for gate, shut in zip(gates, pattern, strict=True) if shut)
            # An exchange writes whatever it reads, but a lock's own exchange only ever leaves it taken.
            is_blind = (
                "exch" in write.access.instruction.mods and write.point.instruction is not wanted.point.instruction
            )
            is_held = write.point in stops and not (is_blind and known[alike].all())
            reached = None if is_held else self.reach(stops).get(write.point)
            passing[alike] = False if reached is None else self.pick(reached, threads[alike])
            closed[:, alike] = False
        return passing

    def _is_closed(self, gate: Gate, threads: Indices, writes_awaited: Mask, wanted: Wanted) -> Mask:
        if gate.point not in self._addresses:
            access = read_by(gate.point.code, gate.point.instruction)
            assert access
            test = gate.poll.compared_at
            compared = self.evaluator.value(gate.poll.awaited, gate.point.at(test)) if test else UNKNOWN
            self._addresses[gate.point] = self.evaluator.address(access, gate.point), compared
        (address, placed), (awaited, is_known) = (
            [self.pick(each, threads) for each in pair] for pair in self._addresses[gate.point]
        )
        same_word = np.where(placed, address == np.uint64(wanted.address or 0), gate.poll is wanted.poll)
        if not gate.is_alone and _written_at(gate.poll) != _written_at(wanted.poll):
            return np.zeros(len(threads), np.bool_)
        has_own_turn = (
            writes_awaited & is_known & (arithmetic.cut(awaited, wanted.bits) != np.uint64(wanted.awaited or 0))
        )
        if gate.poll.relation == wanted.poll.relation and wanted.poll.relation not in (None, "eq", "ne"):
            has_own_turn &= ~wanted.accepts(awaited)  # what lets it through would have ended this wait already
        return np.asarray(same_word & ~has_own_turn)


def gates_of(kernel: Kernel) -> list[Gate]:
    """Its polls, with the copies that the compiler puts ahead of a loop."""
    loops = [pace.facts.polls for pace in kernel.plan.pacing.paces.values() if len(pace.facts.polls) <= 4]
    polls = [poll for each in loops for poll in each]
    alone = {
        poll.access.instruction for each in loops for poll in each if len({one.access.address for one in each}) == 1
    }
    by_place = {(poll.access.instruction.loc, poll.access.instruction.opcode): poll for poll in polls}
    own = {poll.access.instruction: poll for poll in polls}
    return [
        Gate(point, poll, poll.access.instruction in alone)
        for point in kernel.points
        if (
            poll := own.get(point.instruction)
            or (point.instruction.loc and by_place.get((point.instruction.loc, point.instruction.opcode)))
        )
    ]


def _written_at(poll: Poll) -> tuple[int, int] | None:
    place = poll.access.instruction.loc
    return place and (place.file, place.line)


def is_shared(wanted: Wanted) -> bool:
    return bool(wanted.address and wanted.address & SHARED_TAG) or wanted.poll.access.space == "shared"
