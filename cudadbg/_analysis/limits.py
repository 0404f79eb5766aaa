"""Finds the tests by which a poll gives up: after so many passes, or so much time."""

from __future__ import annotations

from cudadbg._analysis.bounds import counter_of, is_invariant
from cudadbg._analysis.calls import Program
from cudadbg._analysis.dataflow import Code
from cudadbg._analysis.memory import read_by
from cudadbg._analysis.slices import backward_slice
from cudadbg._ptx.flow import Loop
from cudadbg._ptx.graphs import reachable
from cudadbg._ptx.model import Imm, Instruction

_LONGEST_BODY = 200
_IDLE = frozenset({"bra", "nop", "mov", "membar", "fence", "nanosleep"})


def limits_of(program: Program, code: Code, loop: Loop, deciding: set[Instruction]) -> set[Instruction]:
    """None unless the loop does nothing but poll fixed words, count and sleep: any other is doing work."""
    body = code.body(loop)
    reads = [access for each in body if (access := read_by(code, each))]
    is_poll = bool(reads) and all(
        each.is_strong and each.instruction in deciding and is_invariant(code, loop, each.address.base or Imm(0))
        for each in reads
    )
    if not is_poll or loop.children or len(body) > _LONGEST_BODY or any(each.op == "call" for each in body):
        return set()
    used = deciding | backward_slice(code, loop, [each for each in body if each.op == "nanosleep"])
    if not all(
        each in used or each.op in _IDLE or (each.op == "add" and isinstance(each.operands[2], Imm)) for each in body
    ):
        return set()
    return {each for each in deciding if each.op == "setp" and _is_limit(program, code, loop, each)}


def sources_in(code: Code, loop: Loop, test: Instruction) -> set[Instruction]:
    return reachable(
        [test], lambda each: [made for name in code.reads[each.index] for made in code.definitions_in(name, loop)]
    )


def _is_limit(program: Program, code: Code, loop: Loop, test: Instruction) -> bool:
    sources = sources_in(code, loop, test)
    names = {name for each in sources for name in code.reads[each.index]}
    counts = any((counter := counter_of(code, loop, name)) and counter.always_moves for name in names)
    is_timed = any(map(program.is_unpredictable, sources))
    return (counts or is_timed) and not any(read_by(code, each) or each.op == "and" for each in sources)
