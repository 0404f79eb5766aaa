"""Cuts a counted loop into strips by giving it a nearer bound. Unlike a second test, that lets ptxas unroll it."""

from __future__ import annotations

from typing import NamedTuple

from cudadbg._analysis.bounds import Counter, counter_of
from cudadbg._analysis.dataflow import relation
from cudadbg._analysis.loops import LoopFacts
from cudadbg._probe.text import spell
from cudadbg._ptx.model import TYPE_BYTES, Imm, Instruction, Operand, Reg


class CountedExit(NamedTuple):
    """The loop goes on while `counter` stands in the relation `stays` to `bound`."""

    counter: Counter
    step: Operand
    bound: Operand
    stays: str  # "lt" for a counter that rises, "gt" for one that falls, or "ne"
    rises: bool
    kind: str  # such as "s32"

    @property
    def bits(self) -> int:
        return int(self.kind[1:])

    def nearer_bound(self, limit: str, passes: int) -> str:
        """Sets `limit` to the counter's value after that many passes, or to the bound if that comes first."""
        counter, bound, bits = self.counter.name, spell(self.bound), self.bits
        steps = -passes if self.counter.update.op == "sub" else passes
        lines = [f"mad.lo.s{bits} {limit}, {spell(self.step)}, {steps}, {counter};"]
        if self.stays == "ne":
            assert isinstance(self.step, Imm)
            size, gap = abs(self.step.value), "%cdbg_r0" if bits == 32 else "%cdbg_d0"
            # A counter that is at the bound already, or will step over it, has far to go.
            lines += [
                f"sub.s{bits} {gap}, {bound if self.rises else counter}, {counter if self.rises else bound};",
                f"sub.s{bits} {gap}, {gap}, {size}; setp.ge.u{bits} %cdbg_p0, {gap}, {size * passes};",
                f"rem.u{bits} {gap}, {gap}, {size}; setp.ne.or.u{bits} %cdbg_p0, {gap}, 0, %cdbg_p0;",
            ]
        else:
            lines += [
                f"setp.{self.stays}.{self.kind} %cdbg_p0, {counter}, {limit};",  # fails if it has wrapped around
                f"setp.{self.stays}.and.{self.kind} %cdbg_p0, {limit}, {bound}, %cdbg_p0;",
            ]
        return "\n".join([*lines, f"selp.b{bits} {limit}, {limit}, {bound}, %cdbg_p0;"])

    def test(self, limit: str) -> str:
        return f"setp.{self.stays}.{self.kind} %cdbg_p0, {self.counter.name}, {limit};"


def counted_exit(facts: LoopFacts, latch: Instruction) -> CountedExit | None:
    """For a latch that tests a counter, just updated in place, against a bound that is set before the loop."""
    code, loop, test = facts.code, facts.loop, facts.code.definition(latch.guard, latch)
    if not facts.counted or not latch.guard or not test or test.op != "setp" or len(test.operands) != 3:
        return None
    stays, (result, tested, bound) = relation(test, not latch.guard.negated), test.operands
    counter = counter_of(code, loop, tested.name) if isinstance(tested, Reg) and isinstance(result, Reg) else None
    if not stays or not counter or not counter.always_moves or not counter.amount or "@" in counter.name:
        return None
    update, rises, kind = counter.update, counter.amount[0] > 0, test.types[-1].replace("b", "u")
    step = update.operands[1 if update.operands[2] == tested else 2]

    def is_set_before(each: Operand) -> bool:
        is_register = isinstance(each, Reg) and "@" not in each.name and not code.definitions_in(each.name, loop)
        return is_register or isinstance(each, Imm)

    in_place = update.operands[0] == tested and tested in update.operands[1:]
    in_order = code.block(test) == code.block(latch) and code.precedes(update, test) and test.scope == latch.scope
    same_width = TYPE_BYTES[kind] == TYPE_BYTES[update.types[-1]]
    fits = stays == ("lt" if rises else "gt") or (stays == "ne" and isinstance(step, Imm) and abs(step.value) < 2**20)
    if in_place and in_order and same_width and fits and is_set_before(bound) and is_set_before(step):
        return CountedExit(counter, step, bound, stays, rises, kind)
    return None
