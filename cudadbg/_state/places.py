"""Sorts a launch's threads by where they are."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from cudadbg._analysis.evaluate import Mask
from cudadbg._analysis.loops import LoopFacts
from cudadbg._analysis.points import Point
from cudadbg._analysis.syncs import Sync
from cudadbg._probe import table
from cudadbg._probe.marks import fixed_operand
from cudadbg._probe.plan import Site
from cudadbg._ptx.model import Instruction
from cudadbg._report.model import Frame, State
from cudadbg._state.snapshot import Snapshot
from cudadbg._symbols.kernels import Kernel, has_line


@dataclass(frozen=True, eq=False)
class Place:
    state: State
    point: Point | None  # None in a module that the kernel is only linked with
    frames: list[Frame]
    site: Site | None = None
    loop: LoopFacts | None = None
    sync: Sync | None = None
    exact: bool = True
    resumes: tuple[Point, ...] = ()  # where its threads would go on

    @property
    def label(self) -> Hashable:
        """Equal for places that a reader could not tell apart."""
        return self.state, tuple(self.frames)

    @property
    def is_entry(self) -> bool:
        """Its threads have published nothing since they began, and may be anywhere."""
        return self.state == "running" and self.site is None


@dataclass(eq=False)
class Layout:
    index: NDArray[np.int16]  # of each thread's place; -1 for one that is not live
    operands: NDArray[np.uint32]  # of the sync that a thread is at
    places: list[Place] = field(default_factory=list)

    def add(self, place: Place, threads: Mask) -> None:
        if place not in self.places:
            self.places.append(place)
        self.index[threads] = self.places.index(place)

    def members(self, place: Place) -> Mask:
        return np.equal(self.index, self.places.index(place))

    def alike(self, place: Place) -> Mask:
        """The threads at the same instruction, whether they said so or it was inferred."""
        at = place.point and place.point.instruction
        return self.where(lambda each: each.state == place.state and (each.point and each.point.instruction) is at)

    def where(self, chosen: Callable[[Place], object]) -> Mask:
        return np.array([*(bool(chosen(each)) for each in self.places), False])[self.index]

    def at(self, *states: State) -> Mask:
        return self.where(lambda each: each.state in states)

    def among(self, threads: Mask) -> list[Place]:
        counts = np.bincount(self.index[threads] + 1, minlength=len(self.places) + 1)
        return [place for place, count in zip(self.places, counts[1:], strict=True) if count]

    def occupied(self) -> list[Place]:
        return self.among(self.index >= 0)


_KNOWN: WeakKeyDictionary[Kernel, dict[tuple[int, int, bool], Place]] = WeakKeyDictionary()


def lay_out(kernel: Kernel, snapshot: Snapshot, spinning: Mask | None = None) -> Layout:
    """Each thread at the site that it last published; one that is `spinning`, in the loop that it repeats."""
    live, keys = snapshot.residents.live, snapshot.residents.sites.astype(np.int32)
    if spinning is not None and snapshot.evidence is not None:
        keys[spinning] = snapshot.evidence["anchor"][spinning] & table.MAX_SITE | table.MAX_SITE + 1
    layout = Layout(np.full(keys.shape, -1, np.int16), snapshot.operands.copy())
    for key in np.flatnonzero(np.bincount(keys[live])).tolist():
        number, here = key & table.MAX_SITE, keys == key
        depth = kernel.depth(number) if snapshot.calls is not None else 0
        calls = snapshot.calls & np.uint64((1 << 16 * depth) - 1) if depth and snapshot.calls is not None else None
        for chain in [0] if calls is None else np.unique(calls[here]).tolist():
            known, name = _KNOWN.setdefault(kernel, {}), (number, chain, key != number)
            place = known[name] = known.get(name) or _place(kernel, *name)
            threads = here if calls is None else here & (calls == chain)
            layout.add(place, threads)
            if place.site and place.sync and (operand := fixed_operand(place.site)) is not None:
                layout.operands[threads] = operand
    return layout


def name_loops(layout: Layout, kernel: Kernel) -> None:
    """Gives each loop that waits for nobody the line of its `for` or `while`. It may have to wait for a compile."""
    for index, place in enumerate(layout.places):
        if place.state != "spinning" or not place.point or not place.loop or place.loop.waits:
            continue
        source = kernel.source_loop(place.point, place.loop)
        if source and source.has_condition and source.header != place.frames[0].line:
            layout.places[index] = replace(
                place, frames=[replace(place.frames[0], line=source.header), *place.frames[1:]]
            )


def sync_state(sync: Sync) -> State:
    return "at-warp-sync" if sync.kind == "warp-sync" else "at-barrier"


def loop_instruction(facts: LoopFacts) -> Instruction:
    """The one whose line stands for the loop."""
    code, loop = facts.code, facts.loop
    branches = [code.graph.last(block) for block in (*code.exiting_blocks(loop), *code.latches(loop))]
    reads = sorted(
        (poll.access.instruction for poll in facts.polls),
        key=lambda each: (not code.on_every_pass(code.block(each), loop), each.loc.line if each.loc else 0),
    )
    choices = [*reads, *branches, *code.body(loop)]
    return next(filter(has_line, choices), choices[0])


def _resumes(point: Point, facts: LoopFacts) -> tuple[Point, ...]:
    """Past the loop, and inside it too if a write there waits for the poll to succeed."""
    polls = [poll.access.instruction for poll in facts.polls]
    held_up = any(
        each.optional and each.steady and not each.depends_on and each.access.instruction not in polls
        for each in facts.writes
    )
    return (*point.past(facts.loop), *filter(None, [point.following()] if polls and held_up else []))


def _place(kernel: Kernel, number: int, calls: int, spinning: bool) -> Place:
    site = kernel.site(number)
    if site is None:
        entry = kernel.entry if number == table.ENTERED else None
        return Place(
            "running", entry, kernel.frames(entry) if entry else [], exact=False, resumes=(entry,) if entry else ()
        )
    point = kernel.point(site, calls)
    if site.pace:
        facts = site.pace.facts
        point = point.at(loop_instruction(facts))
        place = Place("running", point, kernel.frames(point, facts), site, facts, resumes=_resumes(point, facts))
        waits_on_mbarrier = any(poll.access.is_mbarrier for poll in facts.polls)
        return replace(place, state="at-mbarrier" if waits_on_mbarrier else "spinning") if spinning else place
    resumes = tuple(filter(None, [point.following()]))
    if site.sync:
        return Place(sync_state(site.sync), point, kernel.frames(point), site, sync=site.sync, resumes=resumes)
    return Place("running", point, kernel.frames(point), site, exact=site.kind == "library", resumes=resumes)
