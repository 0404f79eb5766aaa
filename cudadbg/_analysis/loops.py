"""What decides whether a loop ends, and what it writes meanwhile.

A loop is stuck if the registers that decide its exit come back to the same values while the memory that it reads
stays the same. This module finds those registers and reads, and the writes that could change such memory.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

from cudadbg._analysis.bounds import counter_of, is_invariant
from cudadbg._analysis.calls import Program, is_assert
from cudadbg._analysis.dataflow import Code, relation
from cudadbg._analysis.limits import limits_of
from cudadbg._analysis.memory import UNKNOWN, Access, local_roots, read_by, written_by
from cudadbg._analysis.slices import Carried, Source, backward_slice, bits_that_matter, direct_sources
from cudadbg._analysis.syncs import meets_others
from cudadbg._ptx import effects
from cudadbg._ptx.flow import Loop
from cudadbg._ptx.graphs import Closure, reachable
from cudadbg._ptx.model import TYPE_BYTES, Imm, Instruction, Location, Operand, Reg

_IDEMPOTENT = frozenset({"cas", "exch", "or", "and", "min", "max"})
_NOT_MEMORY = 1
_GRID_SYNC = re.compile(r"_ZN\w*18cooperative_groups\w*7details\d+sync_grids")


@dataclass(frozen=True)
class Poll:
    """A read that decides the exit. The loop leaves once `value & mask` stands in `relation` to `awaited`."""

    access: Access
    relation: str | None = None
    awaited: Operand | None = None
    compared_at: Instruction | None = None
    signed: bool = True
    mask: int | None = None
    is_needed: bool = False  # meeting it only leads on to the next test, as for `a` in `while (!a || !b)`


@dataclass(frozen=True)
class Write:
    access: Access
    settles: bool  # repeating it changes nothing further
    steady: bool  # whether it runs is decided by the same state as the exit, and by `depends_on`
    optional: bool  # some passes skip it
    depends_on: tuple[Access, ...] = ()  # reads that the exit has no use for
    is_fixed: bool = False  # it sets or swaps, with the same operands on every pass


@dataclass(eq=False)
class LoopFacts:
    code: Code
    loop: Loop
    provable: bool = False  # whether a repeat of `state` can show that it is stuck
    counted: bool = False
    is_recursive: bool = False  # its calls may lead back to it
    meets: bool = False  # it has a barrier or a warp sync
    state: list[str] = field(default_factory=list)
    widths: dict[str, int] = field(default_factory=dict)  # of the state registers whose low bits alone matter
    deciding: set[Instruction] = field(default_factory=set)
    inputs: list[Access] = field(default_factory=list)  # those in called functions too
    polls: list[Poll] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    limits: set[Instruction] = field(default_factory=set)  # the tests by which a poll gives up; `state` leaves them out
    relays: list[Access] = field(default_factory=list)  # stores that the exit test reads back; their values are state

    @property
    def waits(self) -> bool:
        """Whether it is written to see other threads' writes."""
        return any(each.is_strong for each in self.inputs)

    @property
    def tracks_writes(self) -> bool:
        """Whether probes note which of its writes run. Only a loop that just polls a flag can afford that."""
        return self.waits or (self.meets and not self.state)


def study(program: Program, code: Code, loop: Loop) -> LoopFacts:
    body = code.body(loop)
    calls = [each for each in body if each.op == "call"]
    summaries = {call: program.summary(callee.name) for call in calls if (callee := program.callee(call))}
    ways_out = [code.graph.last(block) for block in code.exiting_blocks(loop)]
    ways_out += [call for call in calls if is_assert(call) or (call in summaries and summaries[call].may_end_thread)]
    meetings = [each for each in body if meets_others(each) or (each in summaries and summaries[each].meets_others)]
    barrier = _grid_barrier(body)
    deciding = backward_slice(code, loop, ways_out + meetings, barrier)
    only_votes = all(each.op == "vote" for each in meetings)  # as when each lane polls one word of several
    if limits := limits_of(program, code, loop, deciding) if only_votes else set():
        deciding = backward_slice(code, loop, ways_out + meetings, limits)
    relays = _relays(code, loop, deciding)
    deciding |= backward_slice(code, loop, [each.instruction for each in relays], barrier)
    state = Carried(code, loop).into(deciding)
    facts = LoopFacts(code, loop, state=state, deciding=deciding, relays=relays, meets=bool(meetings), limits=limits)
    facts.is_recursive = code.name in program.recursive and any(map(program.callee, calls))
    facts.widths = {name: bits for name in facts.state if (bits := bits_that_matter(code, name, deciding))}
    whole = (name for name in facts.state if name not in facts.widths)
    facts.counted = any((counter := counter_of(code, loop, name)) and counter.always_moves for name in whole)

    own_reads = [access for each in body if each in deciding and (access := read_by(code, each))]
    used = [summary for call, summary in summaries.items() if call in deciding]
    facts.inputs = own_reads + [access for summary in used for access in summary.reads]
    facts.provable = not (
        facts.counted
        or len(loop.headers) > 1
        or any(map(program.is_unpredictable, deciding))
        or any(summary.unpredictable for summary in used)
        or any(map(program.is_opaque, calls))
        or any(summary.opaque for summary in summaries.values())
        or any(TYPE_BYTES[code.function.registers[name]] > 8 for name in facts.state)
    )
    if facts.provable:
        facts.polls = _polls(facts, own_reads)
        writes = _Writes(facts)
        facts.writes = [writes.own(access) for each in body if each not in barrier for access in written_by(code, each)]
        for call, summary in summaries.items():
            facts.writes += [writes.called(program, call, access) for access in summary.writes]
    return facts


def _grid_barrier(body: list[Instruction]) -> set[Instruction]:
    """The accesses of grid.sync(), in a loop around it. Nothing else touches their word, so it is only a barrier."""
    inside = {each for each in body if each.op in ("ld", "atom", "red") and _is_in_grid_sync(each.loc)}
    return inside if any(each.op != "ld" for each in inside) else set()


def _is_in_grid_sync(place: Location | None) -> bool:
    return bool(place and (_GRID_SYNC.match(place.function or "") or _is_in_grid_sync(place.inlined_at)))


def _relays(code: Code, loop: Loop, deciding: set[Instruction]) -> list[Access]:
    """As when one thread polls, and hands what it read to the others in a `__shared__` variable."""
    reads = [access for each in deciding if (access := read_by(code, each)) and access.space in ("shared", "local")]
    variables = {root for access in reads for root in local_roots(code, access.address.base)} - {UNKNOWN}
    stores = (
        [access for each in code.body(loop) if each.op == "st" for access in written_by(code, each)] if reads else []
    )
    return [
        each
        for each in stores
        if isinstance(each.value, Reg)
        and (each.size or 16) <= 8
        and is_invariant(code, loop, each.address.base or Imm(0))
        and not variables.isdisjoint(local_roots(code, each.address.base))
    ]


def _polls(facts: LoopFacts, reads: list[Access]) -> list[Poll]:
    """Plain reads count only where the loop does nothing but repeat them."""
    code, loop = facts.code, facts.loop
    simple = [each for each in reads if each.size and each.size <= 8 and each.instruction.mods[0] != "arrive"]
    strong = [each for each in simple if each.is_strong]
    repeated = [each for each in simple if each.space not in ("local", "const") and is_fixed_address(facts, each)]
    tests = [test for block in code.exiting_blocks(loop) for test in code.exit_tests(block, loop, sufficient=False)]
    polls = _polls_of(code, strong or ([] if facts.state else repeated), tests)
    if len(strong) > 1:
        needed = _polls_of(code, strong, list(code.retry_tests(loop)))
        polls = [
            replace(new, is_needed=True) if new.relation and not old.relation else old
            for old, new in zip(polls, needed, strict=True)
        ]
    polls = [Poll(each.access) if _awaits_skipped_read(facts, each) else each for each in polls]
    return polls if strong else [each for each in polls if each.relation] or polls


def _polls_of(code: Code, reads: list[Access], tests: list[tuple[Instruction, bool]]) -> list[Poll]:
    by_source: dict[Instruction | None, list[tuple[Instruction, bool]]] = {}
    for test, leaves in tests:
        for operand in test.operands[1:3]:
            by_source.setdefault(_unmasked(code, operand, test)[0], []).append((test, leaves))
    return [poll_of(each, by_source.get(each.instruction, [])) for each in reads]


def _awaits_skipped_read(facts: LoopFacts, poll: Poll) -> bool:
    """As in a seqlock, whose second read is not made while the first is odd."""
    code, loop = facts.code, facts.loop
    made = code.definitions_in(poll.awaited.name, loop) if isinstance(poll.awaited, Reg) else []
    return any(
        read_by(code, each)
        and each.index > poll.access.instruction.index
        and code.block(each) != code.block(poll.access.instruction)
        for each in made
    )


def is_fixed_address(facts: LoopFacts, access: Access) -> bool:
    return is_invariant(facts.code, facts.loop, access.address.base or Imm(0))


def poll_of(access: Access, tests: list[tuple[Instruction, bool]]) -> Poll:
    code, read = access.code, access.instruction
    if access.is_mbarrier:
        return Poll(access, None, read.operands[2], read)
    for test, leaves in tests:
        for side in (1, 2):
            source, mask = _unmasked(code, test.operands[side], test)
            if source is read and (stands := relation(test, leaves, mirrored=side == 2)):
                return Poll(access, stands, test.operands[3 - side], test, test.types[-1][0] == "s", mask)
    if "cas" in read.mods or "exch" in read.mods:
        return Poll(access, "eq" if "cas" in read.mods else "ne", read.operands[2], read)
    return Poll(access)


def _unmasked(code: Code, operand: Operand, use: Instruction) -> tuple[Instruction | None, int | None]:
    _, made = code.origin(operand, use)
    mask = None
    for _ in range(3):
        if (
            made and made.op == "and" and mask is None and (mask := code.constant(made.operands[2], made)) is not None
        ) or (made and made.op == "cvt" and all(kind[0] in "us" for kind in made.types)):
            _, made = code.origin(made.operands[1], made)
    return made, mask


class _Writes:
    """Judges a loop's writes. They share what is found upstream, so that a long loop is walked only once."""

    def __init__(self, facts: LoopFacts) -> None:
        self._facts, self._code, self._loop = facts, facts.code, facts.loop
        self._is_tracked, self._state = facts.tracks_writes, set(facts.state)
        # A polling atomic's addresses and results, and a relay's values, are part of the state, so a change would show.
        self._watched = {each.instruction for each in (*(poll.access for poll in facts.polls), *facts.relays)}
        self._carried = Carried(facts.code, facts.loop)
        self._reads: list[Access] = []  # in the order of their bits, which follow _NOT_MEMORY
        self._besides_state = Closure(self._sources_besides_state, self._news_bit)
        self._varying = Closure(self._feeding, lambda each: isinstance(each, Instruction) and _varies(facts.code, each))

    def own(self, access: Access) -> Write:
        code, instruction = self._code, access.instruction
        optional = bool(instruction.guard) or not code.on_every_pass(code.block(instruction), self._loop)
        is_fixed = _is_idempotent(access) and self._is_fixed(instruction)
        news = self._news_behind(instruction)
        steady = not news & _NOT_MEMORY and (not news or self._is_tracked)
        reads = compress(self._reads, map("1".__eq__, reversed(f"{news >> 1:b}"))) if steady else ()
        return Write(access, is_fixed or instruction in self._watched, steady, optional, tuple(reads), is_fixed)

    def called(self, program: Program, call: Instruction, access: Access) -> Write:
        """Only a try-lock is known to settle: on every call, the callee itself writes a given value to one place."""
        code, instruction = access.code, access.instruction
        always = code is program.callee(call) and not code.graph.controllers[code.block(instruction)]
        settles = self._is_fixed(call) and always and not instruction.guard and _is_idempotent(access)
        settles = settles and not any(
            _varies(code, each) for each in reachable(code.feeding(instruction), code.feeding)
        )
        return Write(access, settles, settles and not self._news_behind(call), optional=False, is_fixed=settles)

    def _news_behind(self, instruction: Instruction) -> int:
        """What decides whether it runs besides the loop's state: a bit for each read, or _NOT_MEMORY."""
        guard = [instruction.guard.name] if instruction.guard else []
        return self._besides_state.of([self._code.block(instruction), *guard])

    def _sources_besides_state(self, source: Source) -> list[Source]:
        return [] if source in self._facts.deciding else direct_sources(self._code, self._loop, source)

    def _news_bit(self, source: Source) -> int:
        if not isinstance(source, Instruction) or source in self._facts.deciding:
            return 0
        if self._facts.widths or not self._state.issuperset(self._carried.into([source])):
            return _NOT_MEMORY
        if access := read_by(self._code, source):
            self._reads.append(access)
            return 1 << len(self._reads)
        return _NOT_MEMORY if source.op == "call" or _brings_news(self._code, source) else 0

    def _is_fixed(self, instruction: Instruction) -> bool:
        """Whether its operands are the same on every pass."""
        guard = instruction.guard and instruction.guard.name
        return not self._varying.of([name for name in self._code.reads[instruction.index] if name != guard])

    def _feeding(self, source: Instruction | str) -> Sequence[Instruction | str]:
        if isinstance(source, str):
            return self._code.definitions_in(source, self._loop)
        return self._code.reads[source.index]


def _brings_news(code: Code, instruction: Instruction) -> bool:
    clocks = (leaf.name.startswith(("%clock", "%globaltimer")) for leaf in effects.leaves(instruction.operands))
    return bool(read_by(code, instruction)) or any(clocks) or "sync" in instruction.mods


def _varies(code: Code, instruction: Instruction) -> bool:
    """Whether a branch, a read or a call has a say in what it makes."""
    chosen = any(instruction.guard or len(code.definitions[name]) > 1 for name in code.writes[instruction.index])
    return chosen or instruction.op == "call" or _brings_news(code, instruction)


def _is_idempotent(access: Access) -> bool:
    instruction = access.instruction
    return access.value is not None and (instruction.op == "st" or not _IDEMPOTENT.isdisjoint(instruction.mods))


def derives_from_memory(code: Code, operand: Operand | None) -> bool:
    start = code.definitions.get(operand.name, ()) if isinstance(operand, Reg) else ()
    return any(each.op == "call" or _brings_news(code, each) for each in reachable(start, code.feeding))
