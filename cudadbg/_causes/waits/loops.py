"""A loop that waits for nobody, or whose poll the compiler has moved out of it."""

from __future__ import annotations

from collections.abc import Hashable

from cudadbg._analysis.bounds import is_invariant
from cudadbg._analysis.evaluate import Mask
from cudadbg._analysis.loops import LoopFacts, Poll, is_fixed_address
from cudadbg._analysis.memory import SHARED_TAG, Access, has_same_address, read_by, written_by
from cudadbg._analysis.paths import Paths
from cudadbg._analysis.points import Point
from cudadbg._causes import fixes, phrases
from cudadbg._causes.waits import reads
from cudadbg._causes.waits.base import Finding, Wait
from cudadbg._causes.writers import Wanted
from cudadbg._ptx.graphs import reachable
from cudadbg._ptx.model import Instruction


class LoopWait(Wait):
    kind = "loop"

    @property
    def key(self) -> Hashable:
        return None

    def members(self) -> Mask:
        return self.stall.layout.members(self.place)

    def follow(self) -> None:
        return None

    def aim(self) -> str:
        return "in a loop that repeats itself"

    def statement(self) -> str:
        return _repeats(self)

    def finding(self) -> Finding:
        return next(filter(None, map(self._stale, _hoisted_reads(self._facts))), None) or endless_loop(self)

    @property
    def _facts(self) -> LoopFacts:
        assert self.place.loop
        return self.place.loop

    def _stale(self, access: Access) -> Finding | None:
        assert self.place.point
        stall, thread, point = self.stall, self.thread, self.place.point.at(access.instruction)
        addresses = stall.evaluator.address(access, point)
        wanted = Wanted(Poll(access), point, stall.arguments.regions(access), thread.number(addresses), None, None)
        name, is_in_loop = reads.name_of(thread, wanted), self._is_written_in_loop(point)
        buffer = stall.arguments.memory.holding(wanted.address or 0)
        body = set(self._facts.code.body(self._facts.loop))
        writes = [
            (write, exact)
            for write, _, exact in self.search.anyone(stall, wanted)
            if write.point.instruction not in body
        ]
        # In shared memory, the write that sets it up before the loop says nothing.
        if wanted.address and wanted.address & SHARED_TAG and len(writes) < 2:
            writes = []
        details = [self.statement(), f"The compiled code reads {name} once, before the loop."]
        if writes and (is_in_loop or writes[-1][1]):
            details.append(f"It is written on {stall.kernel.line(writes[-1][0].point)}.")
        elif not is_in_loop or (addresses.bits.size > 1 and not (buffer and buffer.kind in ("host", "managed"))):
            return None
        value = None if wanted.address is None else reads.current_value(thread, wanted.address, wanted.poll)
        if value is not None:
            details.append(f"Memory now holds {reads.shown(wanted, value)}.")
        return stale_read(self, name, details, proven=is_in_loop and len(details) > 2 and bool(writes))

    def _is_written_in_loop(self, read: Point) -> bool:
        """Whether the source has the read among the loop's own lines."""
        kernel, facts = self.stall.kernel, self._facts
        graph = facts.code.graph
        entries = [graph.last(each) for header in facts.loop.headers for each in graph.predecessors(header)]
        around = [
            *facts.code.body(facts.loop),
            *entries,
            *(graph.last(each) for each in graph.controllers[facts.loop.headers[0]]),
        ]
        own = kernel.frames(read)
        frames = {kernel.user_frame(read.at(each)) for each in around if each.op == "bra"}
        is_branch_line = any(frame in own for frame in frames)
        inside = [frame.line for each in facts.code.body(facts.loop) if (frame := kernel.user_frame(read.at(each)))]
        line = next((frame.line for frame in own[::-1] if frame.user), 0)
        return is_branch_line or bool(inside and min(inside) <= line <= max(inside))


def _hoisted_reads(facts: LoopFacts) -> list[Access]:
    """The plain reads before the loop that decide whether a thread enters or leaves it, when nothing else does."""
    code, graph = facts.code, facts.code.graph
    if facts.inputs or facts.state:
        return []
    tests = [graph.last(each) for each in code.exiting_blocks(facts.loop)] or _branches_into(facts)

    sources = reachable(tests, lambda each: [] if read_by(code, each) else code.feeding(each))
    found = [access for each in sources if (access := read_by(code, each)) and not access.is_strong]
    return sorted(
        (each for each in found if each.size and each.space not in ("const", "local")),
        key=lambda each: -each.instruction.index,
    )


def _branches_into(facts: LoopFacts) -> list[Instruction]:
    """The nearest branches before the loop."""
    graph = facts.code.graph
    before = reachable(
        facts.loop.headers,
        lambda at: () if len(graph.successors(at)) > 1 and at not in facts.loop.blocks else graph.predecessors(at),
    )
    return [graph.last(each) for each in before - facts.loop.blocks if len(graph.successors(each)) > 1]


def stale_read(wait: Wait, name: str, details: list[str], *, proven: bool) -> Finding:
    return Finding(
        "stale-read",
        f"the loop on {wait.line} never reads {name} afresh, so it cannot see it change.",
        details,
        fixes.fresh_read(wait.stall.kernel.module.language, name),
        proven,
    )


def never_cleared(wait: Wait, wanted: Wanted, name: str) -> Finding | None:
    """A loop of rounds that goes on while a flag is set, and itself only ever sets it."""
    facts, stall = wait.place.loop, wait.stall
    if not facts or not facts.meets or not wanted.poll.relation or wanted.awaited is None or wanted.value is None:
        return None
    body, onward = set(facts.code.body(facts.loop)), Paths(stall.kernel.plan.program, None)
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
    told = f"It needs {name} {reads.goal(wanted)}, which stays {reads.shown(wanted, wanted.value)}."
    return Finding(
        "endless-loop",
        f"the loop on {wait.line} never ends, because nothing in it resets {name}.",
        [_repeats(wait), told, f"The write on {stall.kernel.line(stores[0].point)} only sets it."],
        f"reset {name} at the start of each pass, with a barrier on either side.",
        related=list(filter(None, [stall.kernel.user_frame(stores[0].point)])),
    )


def endless_loop(wait: Wait) -> Finding:
    facts, threads = wait.place.loop, wait.members()
    assert facts
    period = int(wait.stall.evidence["window"][threads].min())
    if not facts.code.exiting_blocks(facts.loop):
        why = "As compiled, it has no exit: it was written without one, or its condition can never change."
    elif period == 1:
        why = "A pass changes nothing that decides its exit."
    else:
        why = f"What decides its exit comes back to the same values every {period:,} passes."
    fix = "make each pass move towards the exit"
    swaps = [each.access for each in facts.polls if "cas" in each.access.instruction.mods]
    # Only suspected, since another thread might have been meant to put the old value back.
    if is_outdated := any(expects_old_value(facts, each) for each in swaps):
        why += " Its compare-and-swap only ever expects what was read before the loop."
        fix = "when the compare-and-swap fails, expect the value that it returned"
    elif any(is_fixed_address(facts, each) for each in swaps) and _compares_floats(facts):
        fix = "compare the bits as integers, since a NaN is unequal even to itself"
    elif facts.polls:
        fix = "bound the search, and handle the case where it finds nothing, such as a full table"
    elif period in (2**8, 2**16):
        fix = (
            f"widen the counter: {period:,} values is the whole range of {'an 8' if period == 256 else 'a 16'}-bit type"
        )
    return Finding(
        "endless-loop", f"the loop on {wait.line} never ends.", [_repeats(wait), why], f"{fix}.", not is_outdated
    )


def expects_old_value(facts: LoopFacts, swap: Access) -> bool:
    """Whether a compare-and-swap always expects what one read of its word gave, before the loop."""
    code, instruction = swap.code, swap.instruction
    if "cas" not in instruction.mods or code is not facts.code or not written_by(code, instruction):
        return False
    _, made = code.origin(instruction.operands[2], instruction)
    read = made and read_by(code, made)
    return bool(read and has_same_address(read, swap) and is_invariant(code, facts.loop, instruction.operands[2]))


def _compares_floats(facts: LoopFacts) -> bool:
    return any(
        each.op == "setp" and each.mods[0] in ("eq", "neu") and each.types[-1][0] == "f" for each in facts.deciding
    )


def _repeats(wait: Wait) -> str:
    return phrases.sentence(f"{wait.who()} {phrases.verb(wait.count, 'repeat')} the loop on {wait.line}")
