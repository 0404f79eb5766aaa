"""The probe in a loop: a counter in a register, and every so many passes a detour through the slow path."""

from __future__ import annotations

import re

from cudadbg._analysis.syncs import needs_converged_warp
from cudadbg._probe.marks import AFTER
from cudadbg._probe.plan import Site
from cudadbg._probe.publishing import Publisher
from cudadbg._probe.strips import counted_exit
from cudadbg._probe.text import Edits, guarded, opposite, spell
from cudadbg._ptx.flow import Loop
from cudadbg._ptx.model import Instruction

_TIGHT = 12  # instructions
_DECLARATION = re.compile(r"(?<![\w:])\.(?:reg|local|shared|param)\b")


def _home(site: Site) -> tuple[Instruction | None, int]:
    """The back edge that the count can be folded into, if any, and the scope that the slow path is in.

    Folding saves a branch, but the warp then rejoins only where the loop ends.
    """
    assert site.pace
    code, facts = site.code, site.pace.facts
    latches = [code.graph.last(each) for each in code.latches(facts.loop)]
    simple = site.pace.rank == 1 and len(facts.loop.headers) == 1 and len(latches) == 1 and not facts.waits
    latch = latches[0]
    jumps_back = latch.op == "bra" and latch.guard and code.graph.targets(latch) == [site.instruction.index]
    leaves_there = not facts.loop.blocks.issuperset(code.graph.successors(code.block(latch)))
    if simple and jumps_back and leaves_there:
        stays_together = site.pace.in_step and counted_exit(facts, latch)
        if stays_together or not any(map(needs_converged_warp, code.body(facts.loop))):
            return latch, latch.scope
    return None, site.instruction.scope


def gives_evidence(site: Site) -> bool:
    assert site.pace
    facts, scope = site.pace.facts, _home(site)[1]
    return facts.provable and all(site.code.visible(name, scope) for name in facts.state)


class Checkpoint:
    def __init__(self, site: Site, enclosing: list[Loop], architecture: int) -> None:
        assert site.pace
        self.site, self.code, self.facts, self.interval = site, site.code, site.pace.facts, site.pace.interval
        self.publisher = Publisher(site, enclosing, architecture, evidence=gives_evidence(site))
        self.counter = self.publisher.counter
        self.body, self.again, self.spent = map(self.publisher.label, ("body", "again", "spent"))

    def declarations(self) -> str:
        return f"{self.publisher.declarations()} .reg .b32 {self._limit(32)}; .reg .b64 {self._limit(64)};"

    def insert(self, edits: Edits) -> None:
        self.publisher.capture(edits)
        latch, _ = _home(self.site)
        if latch:
            self._fold(edits, latch, *(self._strip(latch) or self._unroll(edits, latch)))
        else:
            self._test_at_header(edits)

    def _test_at_header(self, edits: Edits) -> None:
        graph, loop, publisher, body, again = self.code.graph, self.facts.loop, self.publisher, self.body, self.again
        latches = [graph.last(each) for each in self.code.latches(loop)]
        test = f"add.u32 {self.counter}, {self.counter}, 1; setp.lt.u32 %cdbg_p0, {self.counter}, {self.interval};"
        if len(loop.headers) > 1 or any(each.op == "brx" for each in latches):
            for header in loop.headers:
                done = f"{body}_{header}"
                lines = f"{test} @%cdbg_p0 bra {done}; {publisher.slow_path(f'_{header}')}\n{done}:"
                edits.insert(graph.instructions(header)[0].start, lines, AFTER)
            return
        lines = f"""{publisher.reset()} bra.uni {body};
            {again}:
            {test} @%cdbg_p0 bra {body};
            {publisher.slow_path("")}
            {body}:"""
        edits.insert(self.site.instruction.start, lines, AFTER)
        header = self.site.instruction.index
        for each in latches:
            if graph.targets(each) == [header]:
                edits.replace(each.start, each.end, f"{guarded(each.guard)}{each.opcode} {again};")
            if each.index + 1 == header and (each.op != "bra" or each.guard):
                label = next(label for label in self.code.function.labels.values() if label.index_after == header)
                edits.insert(label.start, f"bra.uni {again};", 8)

    def _fold(self, edits: Edits, latch: Instruction, opening: str, goes_on: str) -> None:
        """Makes two loops of it, so that the inner one is free of the slow path. `goes_on` sets p0."""
        left = self.publisher.label("left")
        edits.insert(
            self.site.instruction.start, f"{self.publisher.reset()}\n{self.again}:\n{opening}\n{self.body}:", AFTER
        )
        lines = f"""{goes_on}
            @%cdbg_p0 bra {self.body};
            {self.spent}:
            {guarded(opposite(latch.guard))}bra {left};
            {self.publisher.slow_path("")} bra {self.again};
            {left}:"""
        edits.replace(latch.start, latch.end, lines)

    def _unroll(self, edits: Edits, latch: Instruction) -> tuple[str, str]:
        """Several passes of a tight loop share one count. An odd number leaves most periods as they are."""
        body, text = self.code.body(self.facts.loop), edits.between(self.site.instruction.end, latch.start)
        is_straight = (
            len(self.facts.loop.blocks) == 1 and latch.scope == body[0].scope and not _DECLARATION.search(text)
        )
        has_probes = self.publisher.has_seen or any(each.op in ("nop", "nanosleep", "atom") for each in body[1:])
        copies = (
            1 if has_probes or not is_straight else 5 if len(body) <= _TIGHT else 3 if len(body) <= 2 * _TIGHT else 1
        )
        repeated = f"{guarded(opposite(latch.guard))}bra {self.spent};\n{text}\n" * (copies - 1)
        count = f"add.u32 {self.counter}, {self.counter}, {copies};"
        test = f"setp.lt.and.u32 %cdbg_p0, {self.counter}, {self.interval}, {spell(latch.guard)};"
        # The assembler would merge the two loops if the outer one began with nothing of its own.
        return "pmevent.mask 0;", f"{repeated}{count} {test}"

    def _strip(self, latch: Instruction) -> tuple[str, str] | None:
        if not (counted := counted_exit(self.facts, latch)):
            return None
        limit = self._limit(counted.bits)
        opening = f"{counted.nearer_bound(limit, self.interval)} mov.u32 {self.counter}, {self.interval};"
        return opening, counted.test(limit)

    def _limit(self, bits: int) -> str:
        return self.publisher.name(f"limit{bits}_")
