"""A loop that waits for nobody, or whose poll the compiler has moved out of it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from cudadbg._analysis.bounds import is_invariant
from cudadbg._analysis.evaluate import Evaluator, Mask, Value, constant
from cudadbg._analysis.loops import LoopFacts, Poll, is_fixed_address
from cudadbg._analysis.memory import Access, has_same_address, read_by, written_by
from cudadbg._analysis.paths import Paths
from cudadbg._analysis.points import Point
from cudadbg._analysis.syncs import sync_of
from cudadbg._causes import facts
from cudadbg._causes.facts import Fact
from cudadbg._causes.influences import influences_on
from cudadbg._causes.leads import Leads
from cudadbg._causes.origins import Origins
from cudadbg._causes.past import Past, Watched
from cudadbg._causes.waits import reads, values
from cudadbg._causes.waits.base import Wait
from cudadbg._causes.writers import Wanted
from cudadbg._ptx.graphs import reachable
from cudadbg._ptx.model import Instruction
from cudadbg._report.model import Frame
from cudadbg._state.places import Place
from cudadbg._state.stall import Stall
from cudadbg._symbols import types
from cudadbg._symbols.loops import SourceLoop


class LoopWait(Wait):
    kind = "loop"

    @property
    def key(self) -> Hashable:
        return None

    def members(self) -> Mask:
        return self.stall.layout.members(self.place)

    def follow(self) -> None:
        return None

    def subject(self) -> Iterable[Fact]:
        return [facts.Repeats(self._period if self._loop.code.exiting_blocks(self._loop.loop) else None)]

    def watched(self) -> Watched:
        return Watched(self.stall, list(filter(None, (values.word_of(self, each) for each in self._hoisted()))))

    def study(self, past: Past) -> Iterator[Fact]:
        loop, point, kernel = self._loop, self.place.point, self.stall.kernel
        assert point
        source = kernel.source_loop(point, loop)
        stale = [list(self._about_read(each, past, source)) for each in self._hoisted()]
        yield from max(stale, key=lambda found: sum(bool(getattr(each, "would_exit", 1)) for each in found), default=())
        swaps = [each.access for each in loop.polls if "cas" in each.access.instruction.mods]
        if any(expects_old_value(loop, each) for each in swaps):
            yield facts.OutdatedSwap(observed=False)  # another thread might have been meant to put the old value back
        elif any(is_fixed_address(loop, each) for each in swaps) and _compares_floats(loop):
            yield facts.ComparesFloats()
        elif self._period > 1 and (loop.polls or (loop.inputs and not loop.writes)):
            yield facts.Searches(bool(swaps))
        yield from self._about_variables(source) if source else ()
        yield from about_exit(self.stall, self.place, past)

    @property
    def _loop(self) -> LoopFacts:
        assert self.place.loop
        return self.place.loop

    @property
    def _period(self) -> int:
        return int(self.stall.evidence["window"][self.members()].min())

    def _about_variables(self, source: SourceLoop) -> Iterator[Fact]:
        for each in source.tested:
            bits = 8 * (each.type.size or 0)
            if each.is_assigned and isinstance(types.bare(each.type), types.Base) and self._period == 2**bits:
                yield facts.FullRange(each.name, bits)
        is_still = source.is_complete or not (self._loop.inputs or self._loop.state)
        fixed = [each.name for each in source.tested if each.is_assigned is False and not _is_pointer(each.type)]
        if (
            fixed
            and is_still
            and not any(each.is_assigned or (each.is_private and each.is_assigned is None) for each in source.tested)
        ):
            yield facts.Unchanged(tuple(fixed))

    def _hoisted(self) -> list[Wanted]:
        stall, place = self.stall, self.place.point
        assert place
        points = [(access, place.at(access.instruction)) for access in _hoisted_reads(self._loop)]
        return [
            Wanted(
                Poll(access),
                point,
                stall.arguments.regions(access),
                self.thread.number(stall.evaluator.address(access, point)),
                None,
                None,
            )
            for access, point in points
        ]

    def _about_read(self, wanted: Wanted, past: Past, source: SourceLoop | None) -> Iterator[Fact]:
        history = values.history_of(self, wanted, past)
        now = (
            history.final
            if history
            else wanted.address and reads.current_value(self.thread, wanted.address, wanted.poll)
        )
        would_exit, frame = (
            None if now is None else self._would_exit(wanted, now),
            self.stall.kernel.user_frame(wanted.point),
        )
        is_in_loop = frame.line in source.lines if source and frame else self._is_written_in_loop(wanted.point)
        name, shown = reads.name_of(self.thread, wanted), None if now is None else reads.shown(wanted, now)
        is_in_loop &= not wanted.poll.access.is_strong
        yield facts.ReadOnce(name, self.line(wanted.point), is_in_loop, shown, would_exit, observed=bool(would_exit))
        buffer = self.stall.arguments.memory.holding(wanted.address or 0)
        # If the loop also tests a variable of its own, that is likelier the one that was meant to change.
        has_own = bool(source and any(each.is_private and not _is_pointer(each.type) for each in source.tested))
        is_common = self.stall.evaluator.address(wanted.poll.access, wanted.point).bits.size == 1
        if writes := self._rival_writes(wanted, would_exit, is_in_loop):
            yield facts.OtherWriter(self.line(writes[-1]))
        elif buffer and buffer.kind in ("host", "managed") and is_in_loop and is_common and not has_own:
            yield facts.OtherWriter(None)

    def _rival_writes(self, wanted: Wanted, would_exit: bool | None, is_in_loop: bool) -> list[Point]:
        """Those that no barrier puts before the read. If the value is known not to help, only those still to come."""
        stall, body = self.stall, set(self._loop.code.body(self._loop.loop))
        paths = Paths(stall.kernel.plan.program, None)
        found = [
            write.point
            for write, _, exact in self.search.anyone(stall, wanted)
            if write.point.instruction not in body and (exact or is_in_loop)
            if wanted.point not in paths.explore([write.point])
            or wanted.point in paths.explore([write.point], stop=lambda each: bool(sync_of(each.instruction)))
        ]
        is_coming = self.search.live(self.thread, wanted) or self.search.absent(self.thread, wanted)
        return found if would_exit is not False or is_coming else []

    def _would_exit(self, wanted: Wanted, value: int) -> bool | None:
        """Whether the thread would stay out of the loop, or leave it, had its read given that value."""
        stall, loop, graph = self.stall, self._loop.loop, self._loop.code.graph
        setting = stall.arguments.setting()

        def load(access: Access, addresses: Value) -> Value:
            return (
                constant(value) if access.instruction is wanted.point.instruction else setting.load(access, addresses)
            )

        evaluator = Evaluator(replace(setting, load=load), np.array([self.thread.block]))
        answers = []
        for branch in map(wanted.point.at, _tests(self._loop)):
            truth = self.thread._replace(row=0).number(evaluator.value(branch.instruction.guard, branch))
            sides = graph.successors(branch.block)
            side = next((each for each in sides if (each != branch.block + 1) == bool(truth)), sides[0])
            is_inside = side in loop.blocks or (
                branch.block not in loop.blocks and loop.headers[0] in graph.reachable_from([side], branch.block.__eq__)
            )
            answers.append(None if truth is None else not is_inside)
        return True if any(answers) else None if None in answers or not answers else False

    def _is_written_in_loop(self, read: Point) -> bool:
        """Whether the read has one of the loop's own lines, for code that has no debug information."""
        kernel, loop = self.stall.kernel, self._loop
        around = [*loop.code.body(loop.loop), *_tests(loop)]
        lines = [frame.line for each in around if (frame := kernel.user_frame(read.at(each)))]
        own = kernel.user_frame(read)
        return bool(own and lines and min(lines) <= own.line <= max(lines))


def about_exit(stall: Stall, place: Place, past: Past) -> Iterator[Fact]:
    """The lines that should move a loop towards its exit."""
    assert place.point and place.loop
    found, source = Leads(stall, past, place.frames), stall.kernel.source_loop(place.point, place.loop)
    tested = source.tested if source else ()
    steps = {Frame(place.frames[0].file, line): each.name for each in tested for line in each.assigned_on}
    yield from (facts.Definition(found.line(frame), "step", name) for frame, name in steps.items())
    yield from found.of_steps(list(steps), source.lines if source else range(0))
    origins, tests = Origins(stall, past), list(map(place.point.at, _tests(place.loop)))
    has_exit = place.loop.code.exiting_blocks(place.loop.loop)
    yield from (*found.of_tests(tests if has_exit else (), "exit"), *found.of_wait("exit", place.point))
    influences = influences_on([*tests, *map(place.point.at, sorted(place.loop.deciding, key=lambda each: each.index))])
    yield from origins.of_inputs(influences, "test")
    yield from origins.of_inputs(influences_on([place.point], whether_run=True)._replace(reads=[]), "way")
    yield from origins.of_constants([*place.frames, *steps])
    for region in dict.fromkeys(each for access, _ in influences.reads for each in stall.arguments.regions(access)):
        yield from origins.of_other_kernels(region)
    yield from origins.of_shape()


def _is_pointer(type_: types.Type) -> bool:
    return types.pointee(type_) is not None


def _tests(loop: LoopFacts) -> list[Instruction]:
    """The branches that leave it, or if it has none, those that lead into it."""
    return [loop.code.graph.last(each) for each in loop.code.exiting_blocks(loop.loop)] or _branches_into(loop)


def _hoisted_reads(loop: LoopFacts) -> list[Access]:
    """The loads before the loop that decide whether a thread enters or leaves it, when nothing else does."""
    code = loop.code
    if loop.inputs or loop.state:
        return []
    sources = reachable(_tests(loop), lambda each: [] if read_by(code, each) else code.feeding(each))
    found = [access for each in sources if each.op == "ld" and (access := read_by(code, each))]
    return sorted(
        (each for each in found if each.size and each.space not in ("const", "local")),
        key=lambda each: -each.instruction.index,
    )


def _branches_into(loop: LoopFacts) -> list[Instruction]:
    """The nearest branches before the loop."""
    graph, blocks = loop.code.graph, loop.loop.blocks
    before = reachable(
        loop.loop.headers,
        lambda at: () if len(graph.successors(at)) > 1 and at not in blocks else graph.predecessors(at),
    )
    return [graph.last(each) for each in sorted(before - blocks) if len(graph.successors(each)) > 1]


def never_cleared(wait: Wait, wanted: Wanted) -> facts.OnlySets | None:
    """A loop of rounds that goes on while a flag is set, and itself only ever sets it."""
    loop, stall = wait.place.loop, wait.stall
    if not loop or not loop.meets or not wanted.poll.relation or wanted.awaited is None or wanted.value is None:
        return None
    body, onward = set(loop.code.body(loop.loop)), Paths(stall.kernel.plan.program, None)
    stores = []
    for write, _, exact in wait.search.anyone(stall, wanted):
        if write.point.instruction not in body:
            if wanted.point not in onward.explore([write.point]):  # so it is not the one that sets the flag up
                return None
        elif exact and write.access.instruction.op == "st" and write.value.known.all():
            stores.append(write)
        elif exact or None not in write.regions:  # as opposed to one that could go anywhere, like grid.sync()'s
            return None
    if not stores or any(wanted.accepts(each.value.bits).any() for each in stores):
        return None
    return facts.OnlySets(wait.line(stores[0].point))


def expects_old_value(loop: LoopFacts, swap: Access) -> bool:
    """Whether a compare-and-swap always expects what one read of its word gave, before the loop."""
    code, instruction = swap.code, swap.instruction
    if "cas" not in instruction.mods or code is not loop.code or not written_by(code, instruction):
        return False
    _, made = code.origin(instruction.operands[2], instruction)
    read = made and read_by(code, made)
    return bool(read and has_same_address(read, swap) and is_invariant(code, loop.loop, instruction.operands[2]))


def _compares_floats(loop: LoopFacts) -> bool:
    return any(
        each.op == "setp" and each.mods[0] in ("eq", "neu") and each.types[-1][0] == "f" for each in loop.deciding
    )
