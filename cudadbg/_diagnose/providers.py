"""Everyone who could give a waiting thread what it wants: the live threads, those yet to start, and queued work."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cudadbg._analysis.evaluate import Mask
from cudadbg._analysis.memory import written_by
from cudadbg._analysis.paths import Paths
from cudadbg._analysis.points import Point
from cudadbg._analysis.syncs import sync_of
from cudadbg._device.base import HostState, Work
from cudadbg._diagnose.arguments import Arguments, overlap
from cudadbg._diagnose.kernels import Kernel
from cudadbg._diagnose.places import Place
from cudadbg._diagnose.sampling import fresh_crew
from cudadbg._diagnose.scene import Scene, Thread
from cudadbg._diagnose.snapshot import Records
from cudadbg._diagnose.stuck import plain_addresses
from cudadbg._diagnose.writers import Allow, Crew, Gate, Indices, Offer, Wanted, Write, gates_of, is_shared

_MOST_QUEUED = 8


@dataclass(frozen=True)
class Surroundings:
    """What there is besides the launches that stand still."""

    host: HostState | None
    held_back: Sequence[Work]  # queued, and unable to start
    locks: Records


class Absent(NamedTuple):
    """A writer that has not started: of a queued launch if there is `work`, else of the scene's own."""

    offer: Offer
    scene: Scene | None
    work: Work | None = None


class Providers:
    def __init__(self, scenes: Sequence[Scene], surroundings: Surroundings) -> None:
        self.scenes, self.surroundings = scenes, surroundings
        self._crews: dict[tuple[Scene, Place], Crew] = {}
        self._gates: dict[tuple[Kernel, Arguments | None, frozenset[object]], list[Gate]] = {}
        self._whole_grids: dict[Scene, Crew] = {}
        self._answered_apart: dict[tuple[Scene, Point], bool] = {}
        self._leads: dict[tuple[Point, Point], bool] = {}
        self._places = {scene: sorted(scene.layout.occupied(), key=_likely_first) for scene in scenes}

    @property
    def examined(self) -> int:
        return sum(crew.examined for crew in self._crews.values())

    def crew(self, scene: Scene, place: Place) -> Crew:
        if (scene, place) not in self._crews:
            self._crews[scene, place] = Crew(
                scene.arguments, scene.evaluator, place.resumes, scene.layout.members(place)
            )
        return self._crews[scene, place]

    def gates(self, arguments: Arguments, wanted: Wanted) -> list[Gate]:
        kernel = arguments.kernel
        if (everything := (kernel, None, frozenset[object]())) not in self._gates:
            self._gates[everything] = gates_of(kernel)
        if (key := (kernel, arguments, frozenset[object](wanted.regions))) not in self._gates:
            near = (
                gate for gate in self._gates[everything] if overlap(arguments.regions(gate.poll.access), wanted.regions)
            )
            self._gates[key] = [] if wanted.poll.access.is_mbarrier else list(near)
        return self._gates[key]

    def live(self, waiter: Thread, wanted: Wanted, *, strangers: bool = False) -> tuple[Thread, Offer] | None:
        """With `strangers`, only threads that never poll this word themselves."""
        found = None
        for scene in [waiter.scene] if is_shared(wanted) else self.scenes:
            for place in self._places[scene]:
                offer = self._offer(waiter, wanted, scene, place, None, strangers)
                if offer and (not found or offer.exact):
                    found = Thread(scene, offer.row, offer.column), offer
                    if offer.exact:
                        return found
        return found

    def by(self, thread: Thread, waiter: Thread, wanted: Wanted) -> Offer | None:
        return self._offer(waiter, wanted, thread.scene, thread.place, thread.flat, False)

    def absent(
        self, waiter: Thread, wanted: Wanted, *, strangers: bool = False, repeats: bool = False
    ) -> Absent | None:
        """With `repeats`, even a later launch of the waiter's kernel, when the waiter's launch has a writer too."""
        found = None
        for crew, scene, work in self._unstarted:
            has_rows = scene is not None and crew.evaluator is scene.evaluator
            if is_shared(wanted) and not (has_rows and scene is waiter.scene):
                continue
            gates = self.gates(crew.arguments, wanted)
            is_repeat = work and work.after and crew.arguments.kernel is waiter.scene.kernel
            if is_repeat and not repeats and self._is_own(waiter, wanted):
                continue
            offer = crew.offer(wanted, gates, _only_strangers(crew, gates) if strangers else None)
            if offer and (not found or (offer.exact and not found.offer.exact)):
                found = Absent(offer, scene, work)
        return found

    def _is_own(self, waiter: Thread, wanted: Wanted) -> bool:
        """Whether the launch was to answer this wait itself, so that the next launch of its kernel is not to blame."""
        scene = waiter.scene
        if self.whole_grid(scene).offer(wanted, self.gates(scene.arguments, wanted)):
            return True
        # A write of the wrong value counts too, if it is neither the waiter's own set-up nor behind its wait.
        behind = self.crew(scene, waiter.place).reach(again=False)
        return any(
            exact and write.point not in behind and not self._leads_to(scene, write.point, wanted.point)
            for write, _, exact in self.anyone(scene, wanted)
        )

    def anyone(self, scene: Scene, wanted: Wanted) -> Iterator[tuple[Write, Indices, bool]]:
        """The writes to the word in all of the kernel, whether they are past, useful or neither."""
        crew, wanted = self.whole_grid(scene), replace(wanted, rows=None)
        for write in crew.writes:
            yield from ((write, threads, exact) for threads, exact in write.writers(wanted) if len(threads))

    def unreached(self, scene: Scene, wanted: Wanted) -> Point | None:
        """A write that could end the wait, but lies behind a condition that no thread of the launch meets."""
        crew, kernel, wanted = self.whole_grid(scene), scene.kernel, replace(wanted, rows=None)
        # By line, since the compiler makes copies of a loop's body that some launches never use.
        made = {kernel.user_frame(each.point) for each in crew.writes if overlap(each.regions, wanted.regions)}
        writes = (
            Write(crew, point, access, crew.members)
            for point in kernel.points
            if point not in crew.reach()
            for access in written_by(point.code, point.instruction)
            if access.space != "local"
        )
        for write in writes:
            is_aimed = write.is_signal and None not in write.regions
            goes_there = any(len(threads) and (exact or is_aimed) for threads, exact in write.writers(wanted))
            if goes_there and write.may_answer(wanted) and kernel.user_frame(write.point) not in made:
                return write.point
        return None

    def is_answered_apart(self, scene: Scene, wanted: Wanted) -> bool:
        """Whether the word is set free only by code that its takers never run, as a mailbox or a signal is."""
        if (key := (scene, wanted.point)) not in self._answered_apart:
            paths = Paths(scene.kernel.plan.program, None)
            onward, writes = paths.explore([wanted.point]), {write.point for write, _, _ in self.anyone(scene, wanted)}
            is_given_back = any(each in onward and not each.code.is_used(each.instruction) for each in writes)
            self._answered_apart[key] = not is_given_back and any(
                each not in onward and wanted.point not in paths.explore([each]) for each in writes
            )
        return self._answered_apart[key]

    def whole_grid(self, scene: Scene) -> Crew:
        if scene not in self._whole_grids:
            self._whole_grids[scene] = fresh_crew(scene.arguments, 0)
        return self._whole_grids[scene]

    @cached_property
    def has_unknown_work(self) -> bool:
        """Whether something is queued whose writes cannot be foreseen."""
        understood = {work.id for _, _, work in self._unstarted if work}
        return any(work.kind != "copy" and work.id not in understood for work in self.surroundings.held_back)

    def _offer(
        self, waiter: Thread, wanted: Wanted, scene: Scene, place: Place, only: int | None, strangers: bool
    ) -> Offer | None:
        crew, gates = self.crew(scene, place), self.gates(scene.arguments, wanted)

        def allow(write: Write, threads: Indices, writes_awaited: Mask, exact: bool) -> Mask:
            allowed = np.ones(len(threads), np.bool_) if only is None else threads == only
            if place.loop and place.loop.polls:
                allowed &= _waits_for_other_things(scene, crew, threads, writes_awaited, wanted)
                if only is None and place is waiter.place:
                    allowed &= exact & ((threads != waiter.flat) | (scene is not waiter.scene))
            if place.state == "parked" and scene.schedule != "lockstep":
                # Nothing stops such a lane before its next sync, so it is past any write before that.
                allowed &= ~self.reaches_without_sync(crew, write.point, threads)
            if only is None and scene is waiter.scene and self._leads_to(scene, write.point, wanted.point):
                # An arrival for this wait, which a thread can only owe if it is still ahead of it.
                ahead = crew.reach(again=False).get(write.point)
                allowed &= crew.pick(ahead, threads) if ahead is not None else False
            if strangers:
                allowed &= _never_polls(
                    Crew(scene.arguments, scene.evaluator, [scene.kernel.entry], crew.members), threads, gates
                )
            return allowed

        return crew.offer(wanted, gates, allow)

    def reaches_without_sync(self, crew: Crew, point: Point, threads: Indices) -> Mask:
        syncs = frozenset(each for each in crew.reach() if sync_of(each.instruction))
        reached = crew.reach(syncs).get(point)
        return crew.pick(reached, threads) if reached is not None else np.zeros(len(threads), np.bool_)

    def _leads_to(self, scene: Scene, write: Point, poll: Point) -> bool:
        if (write, poll) not in self._leads:
            onward = Paths(scene.kernel.plan.program, None).explore([write], again=False)
            self._leads[write, poll] = poll in onward and write.instruction.op != "mbarrier"
        return self._leads[write, poll]

    @cached_property
    def _unstarted(self) -> list[tuple[Crew, Scene | None, Work | None]]:
        crews: list[tuple[Crew, Scene | None, Work | None]] = []
        first = self.scenes[0]
        queued = {work.launch: work for work in reversed(self.surroundings.held_back) if work.launch}
        for launch, work in sorted(queued.items(), key=lambda pair: pair[1].id)[:_MOST_QUEUED]:
            kernel = first.kernel.catalogue.by_symbol(launch.kernel)
            if kernel and kernel.is_understood:
                crews.append((fresh_crew(Arguments.of(kernel, first.arguments.memory, launch), 0), None, work))
        own: list[tuple[Crew, Scene | None, Work | None]] = []
        for scene in self.scenes:
            if scene.waiting_to_start.any():
                own.append(
                    (Crew(scene.arguments, scene.evaluator, [scene.kernel.entry], scene.waiting_to_start), scene, None)
                )
            if scene.started < scene.residents.grid_size:
                own.append((fresh_crew(scene.arguments, scene.started), scene, None))
        return own + crews


def _likely_first(place: Place) -> tuple[bool, bool]:
    return place.state == "parked", place.loop is None


def _only_strangers(crew: Crew, gates: Sequence[Gate]) -> Allow:
    return lambda _write, threads, _awaited, _exact: _never_polls(crew, threads, gates)


def _never_polls(crew: Crew, threads: Indices, gates: Sequence[Gate]) -> Mask:
    reached = crew.reach()
    polls = [crew.pick(reached[gate.point], threads) for gate in gates if gate.point in reached]
    return ~np.logical_or.reduce([np.zeros(len(threads), np.bool_), *polls])


def _waits_for_other_things(scene: Scene, crew: Crew, threads: Indices, writes_awaited: Mask, wanted: Wanted) -> Mask:
    """Of those that poll the same word, only one that awaits another value and then writes this one."""
    address, awaited = (crew.pick(scene.polls[field], threads) for field in ("address", "awaited"))
    elsewhere = plain_addresses(address) != np.uint64(wanted.address or 1)
    other_turn = writes_awaited & (awaited & np.uint64(2**wanted.bits - 1) != np.uint64(wanted.awaited or 0))
    return np.asarray(elsewhere | other_turn)
