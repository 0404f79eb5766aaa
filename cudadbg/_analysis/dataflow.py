"""Where each value in a function comes from."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from cudadbg._ptx import effects
from cudadbg._ptx.flow import FlowGraph, Loop
from cudadbg._ptx.graphs import reachable
from cudadbg._ptx.model import Function, Group, Imm, Instruction, Operand, Reg, Sym

_OPPOSITE = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
_UNSIGNED_NAMES = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
_MAX_CHAIN = 8


class Code:
    """A function with its graph. The `.param` variables of its calls count as registers."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.name = function.name
        self.instructions = function.instructions
        self.graph = FlowGraph(function)
        reached = set(self.graph.order)
        self.live = [each for each in self.instructions if self.block(each) in reached]
        self.reads = [effects.read(each) for each in self.instructions]
        self.writes = [effects.written(each) for each in self.instructions]
        self.definitions: dict[str, list[Instruction]] = defaultdict(list)
        self.uses: dict[str, list[Instruction]] = defaultdict(list)
        for each in self.live:
            self._add_call_parameters(each)
            for name in self.writes[each.index]:
                self.definitions[name].append(each)
            for name in self.reads[each.index]:
                self.uses[name].append(each)
        self._definitions_in: dict[Loop, dict[str, list[Instruction]]] = {}
        self._end_latches: dict[Loop, list[int]] = {}

    def _add_call_parameters(self, instruction: Instruction) -> None:
        if instruction.op == "call":
            stored, loaded = [effects.results(instruction)], effects.sources(instruction)
        elif instruction.op in ("ld", "st") and instruction.space == "param":
            address = effects.address_of(instruction)
            stored, loaded = ([address], ()) if instruction.op == "st" else ([], (address,) if address else ())
        else:
            return
        for names, operands in ((self.writes, stored), (self.reads, loaded)):
            symbols = (leaf.name for leaf in effects.leaves(operands) if isinstance(leaf, Sym))
            names[instruction.index] += [name for name in symbols if name in self.function.variables]

    def block(self, instruction: Instruction) -> int:
        return self.graph.block_of[instruction.index]

    def body(self, loop: Loop) -> list[Instruction]:
        return [each for block in sorted(loop.blocks) for each in self.graph.instructions(block)]

    def latches(self, loop: Loop) -> list[int]:
        return [each for header in loop.headers for each in self.graph.predecessors(header) if each in loop.blocks]

    def exiting_blocks(self, loop: Loop) -> list[int]:
        return [each for each in sorted(loop.blocks) if not loop.blocks.issuperset(self.graph.successors(each))]

    def on_every_pass(self, block: int, loop: Loop) -> bool:
        if loop not in self._end_latches:
            # What dominates the first and the last in the dominator tree's order dominates those between.
            latches = sorted(self.latches(loop), key=lambda each: self.graph.dominator_intervals[each][1])
            self._end_latches[loop] = latches[:1] + latches[-1:]
        return all(self.graph.dominates(block, latch) for latch in self._end_latches[loop])

    def definitions_in(self, name: str, loop: Loop) -> list[Instruction]:
        if loop not in self._definitions_in:
            found = self._definitions_in[loop] = {}
            for each in self.body(loop):
                for written in self.writes[each.index]:
                    found.setdefault(written, []).append(each)
        return self._definitions_in[loop].get(name, [])

    def is_used(self, instruction: Instruction) -> bool:
        return any(name in self.uses for name in self.writes[instruction.index])

    def feeding(self, instruction: Instruction) -> list[Instruction]:
        """All that may have made its operands."""
        return [made for name in self.reads[instruction.index] for made in self.definitions.get(name, ())]

    def precedes(self, first: Instruction, second: Instruction) -> bool:
        """Whether every path to the second runs the first."""
        if self.block(first) == self.block(second):
            return first.index < second.index
        return self.graph.dominates(self.block(first), self.block(second))

    def definition(self, operand: Operand | None, use: Instruction) -> Instruction | None:
        """The one instruction whose result the operand holds at this use, if there is just one."""
        candidates = self.definitions.get(operand.name, []) if isinstance(operand, Reg) else []
        earlier = bisect_left(candidates, use.index, key=lambda each: each.index)
        is_near = earlier and self.block(candidates[earlier - 1]) == self.block(use)
        found = candidates[earlier - 1] if is_near else candidates[0] if len(candidates) == 1 else None
        return found if found and not found.guard else None

    def reaching(self, operand: Reg, use: Instruction) -> Instruction | None:
        """As `definition`, but it also looks back through blocks that have one way in."""
        found, block = self.definition(operand, use), self.block(use)
        candidates = self.definitions.get(operand.name, [])
        if found or any(self.block(each) == block and each.index < use.index for each in candidates):
            return found
        for _ in range(_MAX_CHAIN):
            if len(before := self.graph.predecessors(block)) != 1 or not block:
                break
            block = before[0]
            if made := [each for each in candidates if self.block(each) == block]:
                return None if made[-1].guard else made[-1]
        return None

    def origin(self, operand: Operand, use: Instruction) -> tuple[Operand, Instruction | None]:
        """The operand behind any copies, with its definition."""
        made = self.definition(operand, use)
        for _ in range(_MAX_CHAIN):
            if not made or made.op != "mov" or any(isinstance(each, Group) for each in made.operands):
                break
            operand, made = made.operands[1], self.definition(made.operands[1], made)
        return operand, made

    def constant(self, operand: Operand, use: Instruction) -> int | None:
        value, _ = self.origin(operand, use)
        return value.value if isinstance(value, Imm) else None

    def visible(self, name: str, scope: int) -> bool:
        """Whether a register can be named in that scope."""
        declared = int(name.partition("@")[2] or 0)
        while scope != declared and scope:
            if f"{name.partition('@')[0]}@{scope}" in self.function.registers:
                return False
            scope = self.function.scope_parents[scope]
        return scope == declared

    def exit_tests(self, block: int, loop: Loop, *, sufficient: bool) -> Iterator[tuple[Instruction, bool]]:
        """The tests behind a block's way out of the loop, each with the result that leads out.

        With `sufficient`, only those that force the exit by themselves.
        """
        branch = self.graph.last(block)
        if branch.guard and branch.op != "brx":
            taken_leaves = branch.op != "bra" or self.graph.successors(block)[0] not in loop.blocks
            yield from self._tests(branch.guard, branch, taken_leaves, sufficient, _MAX_CHAIN)

    def retry_tests(self, loop: Loop) -> Iterator[tuple[Instruction, bool]]:
        """The tests that can send a pass round again before it gets to an exit, each with the result that does not."""
        graph = self.graph
        onward = reachable(
            self.exiting_blocks(loop), lambda block: () if block in loop.headers else graph.predecessors(block)
        ).difference(loop.headers)
        for block in sorted(loop.blocks):
            branch, sides = graph.last(block), graph.successors(block)
            if branch.op == "bra" and branch.guard and loop.blocks.issuperset(sides) and len(onward & {*sides}) == 1:
                yield from self._tests(branch.guard, branch, sides[0] in onward, False, _MAX_CHAIN)

    def _tests(
        self, predicate: Operand, use: Instruction, wanted: bool, sufficient: bool, depth: int
    ) -> Iterator[tuple[Instruction, bool]]:
        made = self.definition(predicate, use)
        if not made or not depth or not isinstance(predicate, Reg):
            return
        wanted ^= predicate.negated
        if made.op in ("not", "mov"):
            yield from self._tests(made.operands[1], made, wanted ^ (made.op == "not"), sufficient, depth - 1)
        elif made.op in ("and", "or"):
            if not sufficient or wanted == (made.op == "or"):
                for operand in made.operands[1:]:
                    yield from self._tests(operand, made, wanted, sufficient, depth - 1)
        elif made.op == "vote" and not sufficient and ("all" if wanted else "any") in made.mods:
            yield from self._tests(made.operands[1], made, wanted, sufficient, depth - 1)
        elif made.op == "setp" and len(made.operands) == 3 and isinstance(made.operands[0], Reg):
            yield made, wanted


def relation(test: Instruction, result: bool, *, mirrored: bool = False) -> str | None:
    """How an integer `setp`'s first operand stands to its second (or, mirrored, the reverse) for that result."""
    name = _UNSIGNED_NAMES.get(test.mods[0], test.mods[0])
    if name not in _OPPOSITE or test.types[-1][0] not in "bus":
        return None
    name = name if result else _OPPOSITE[name]
    return _MIRRORED[name] if mirrored else name


def arguments(call: Instruction) -> tuple[Operand, ...]:
    return next((each.items for each in effects.sources(call) if isinstance(each, Group)), ())
