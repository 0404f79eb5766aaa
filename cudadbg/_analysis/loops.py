"""What decides whether a loop ends, and what it writes meanwhile.

A loop is stuck if the registers that decide its exit come back to the same values while the memory that it reads
stays the same. This module finds those registers and reads, and the writes that could change such memory.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from cudadbg._analysis.bounds import counter_of, is_invariant
from cudadbg._analysis.calls import Program, is_assert
from cudadbg._analysis.dataflow import Code, relation
from cudadbg._analysis.memory import UNKNOWN, Access, local_roots, read_by, written_by
from cudadbg._analysis.slices import backward_slice, bits_that_matter, carried, deciding_branches
from cudadbg._analysis.syncs import meets_others
from cudadbg._ptx import effects
from cudadbg._ptx.flow import Loop
from cudadbg._ptx.graphs import reachable
from cudadbg._ptx.model import TYPE_BYTES, Imm, Instruction, Operand, Reg

_IDEMPOTENT = frozenset({"cas", "exch", "or", "and", "min", "max"})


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


@dataclass(eq=False)
class LoopFacts:
    code: Code
    loop: Loop
    provable: bool = False  # whether a repeat of `state` can show that it is stuck
    counted: bool = False
    meets: bool = False  # it has a barrier or a warp sync
    state: list[str] = field(default_factory=list)
    widths: dict[str, int] = field(default_factory=dict)  # of the state registers whose low bits alone matter
    deciding: set[Instruction] = field(default_factory=set)
    inputs: list[Access] = field(default_factory=list)  # those in called functions too
    polls: list[Poll] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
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
    deciding = backward_slice(code, loop, ways_out + meetings)
    relays = _relays(code, loop, deciding)
    deciding |= backward_slice(code, loop, [each.instruction for each in relays])
    facts = LoopFacts(
        code, loop, state=carried(code, loop, deciding), deciding=deciding, relays=relays, meets=bool(meetings)
    )
    facts.widths = {name: bits for name in facts.state if (bits := bits_that_matter(code, name, deciding))}
    whole = (name for name in facts.state if name not in facts.widths)
    facts.counted = any((counter := counter_of(code, loop, name)) and counter.always_moves for name in whole)

    own_reads = [access for each in body if each in deciding and (access := read_by(code, each))]
    used = [summary for call, summary in summaries.items() if call in deciding]
    facts.inputs = own_reads + [access for summary in used for access in summary.reads]
    facts.provable = not (
        facts.counted
        or len(loop.headers) > 1
        or (code.name in program.recursive and any(map(program.callee, calls)))
        or any(map(program.is_unpredictable, deciding))
        or any(summary.unpredictable for summary in used)
        or any(map(program.is_opaque, calls))
        or any(summary.opaque for summary in summaries.values())
        or any(TYPE_BYTES[code.function.registers[name]] > 8 for name in facts.state)
    )
    if facts.provable:
        facts.polls = _polls(facts, own_reads)
        facts.writes = [_own_write(facts, access) for each in body for access in written_by(code, each)]
        for call, summary in summaries.items():
            facts.writes += [_called_write(program, facts, call, access) for access in summary.writes]
    return facts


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
    polls = [poll_of(access, tests) for access in strong or ([] if facts.state else repeated)]
    if len(strong) > 1:
        retries = list(code.retry_tests(loop))
        needed = [poll_of(each.access, retries) for each in polls]
        polls = [
            replace(new, is_needed=True) if new.relation and not old.relation else old
            for old, new in zip(polls, needed, strict=True)
        ]
    polls = [Poll(each.access) if _awaits_skipped_read(facts, each) else each for each in polls]
    return polls if strong else [each for each in polls if each.relation] or polls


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


def _own_write(facts: LoopFacts, access: Access) -> Write:
    code, loop, instruction = facts.code, facts.loop, access.instruction
    optional = bool(instruction.guard) or not code.on_every_pass(code.block(instruction), loop)
    # A polling atomic's addresses and results, and a relay's values, are part of the state, so a change would show.
    watched = [*(poll.access for poll in facts.polls), *facts.relays]
    settles = any(each.instruction is instruction for each in watched) or (
        _is_idempotent(access) and _is_fixed(facts, instruction)
    )
    reads = _reads_besides_state(facts, _conditions(facts, instruction))
    steady = reads is not None and (not reads or facts.tracks_writes)
    return Write(access, settles, steady, optional, tuple(reads or ()) if steady else ())


def _conditions(facts: LoopFacts, instruction: Instruction) -> list[Instruction]:
    guard = facts.code.definitions_in(instruction.guard.name, facts.loop) if instruction.guard else []
    return deciding_branches(facts.code, facts.loop, instruction) + guard


def _reads_besides_state(facts: LoopFacts, seeds: list[Instruction]) -> list[Access] | None:
    """What these instructions depend on besides the loop's state; None if that is not only memory."""
    if facts.deciding.issuperset(seeds):
        return []
    code = facts.code
    more = backward_slice(code, facts.loop, seeds) - facts.deciding
    if facts.widths or not set(facts.state).issuperset(carried(code, facts.loop, more)):
        return None
    news = [read_by(code, each) for each in more if each.op == "call" or _brings_news(code, each)]
    return [each for each in news if each] if all(news) else None


def _brings_news(code: Code, instruction: Instruction) -> bool:
    clocks = (leaf.name.startswith(("%clock", "%globaltimer")) for leaf in effects.leaves(instruction.operands))
    return bool(read_by(code, instruction)) or any(clocks) or "sync" in instruction.mods


def _is_fixed(facts: LoopFacts, instruction: Instruction) -> bool:
    """Whether its operands are the same on every pass."""
    code, loop = facts.code, facts.loop

    def feeding(each: Instruction) -> list[Instruction]:
        return [made for name in code.reads[each.index] for made in code.definitions_in(name, loop)]

    guard = code.definitions_in(instruction.guard.name, loop) if instruction.guard else []
    sources = reachable([each for each in feeding(instruction) if each not in guard], feeding)
    return _are_fixed(code, sources)


def _are_fixed(code: Code, sources: set[Instruction]) -> bool:
    """Whether no branch, read or call has a say in what these instructions make."""
    chosen = any(each.guard or len(code.definitions[name]) > 1 for each in sources for name in code.writes[each.index])
    return not chosen and not any(each.op == "call" or _brings_news(code, each) for each in sources)


def _is_idempotent(access: Access) -> bool:
    instruction = access.instruction
    return access.value is not None and (instruction.op == "st" or not _IDEMPOTENT.isdisjoint(instruction.mods))


def _called_write(program: Program, facts: LoopFacts, call: Instruction, access: Access) -> Write:
    """Only a try-lock is known to settle: the callee itself writes a given value to a given place, on every call."""
    code, instruction = access.code, access.instruction
    always = code is program.callee(call) and not code.graph.controllers[code.block(instruction)]
    settles = _is_fixed(facts, call) and always and not instruction.guard and _is_idempotent(access)
    settles = settles and _are_fixed(code, reachable(code.feeding(instruction), code.feeding))
    steady = settles and _reads_besides_state(facts, _conditions(facts, call)) == []
    return Write(access, settles, steady, optional=False)


def derives_from_memory(code: Code, operand: Operand | None) -> bool:
    start = code.definitions.get(operand.name, ()) if isinstance(operand, Reg) else ()
    return any(each.op == "call" or _brings_news(code, each) for each in reachable(start, code.feeding))
