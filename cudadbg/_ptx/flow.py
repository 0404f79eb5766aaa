"""A function's control-flow graph: blocks, dominators, post-dominators and loops."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from cudadbg._ptx.graphs import components, immediate_dominators, postorder, reachable
from cudadbg._ptx.model import Function, Instruction, PtxError, Sym

ENDS_BLOCK = frozenset({"bra", "brx", "ret", "exit", "trap"})


@dataclass(eq=False)
class Block:
    index: int
    start: int  # instructions[start:end]
    end: int
    successors: list[int] = field(default_factory=list)  # a branch's target comes first
    predecessors: list[int] = field(default_factory=list)


@dataclass(eq=False)
class Loop:
    headers: list[int]  # where it is entered; more than one if it is irreducible
    blocks: set[int]  # those of inner loops included
    parent: Loop | None
    depth: int  # 1 for an outermost loop
    children: list[Loop] = field(default_factory=list)


class FlowGraph:
    """The last block, `exit`, is empty, and every `ret` and `exit` leads to it. A `trap` leads nowhere."""

    def __init__(self, function: Function) -> None:
        self.function = function
        code = function.instructions
        starts = {0, len(code)} | {each.index + 1 for each in code if each.op in ENDS_BLOCK}
        starts |= {target for each in code if each.op in ("bra", "brx") for target in self.targets(each)}
        bounds = [*sorted(starts), len(code)]
        self.blocks = [Block(index, start, end) for index, (start, end) in enumerate(pairwise(bounds))]
        self.exit = len(self.blocks) - 1
        # The block of each instruction, and one more entry for the end of the function.
        self.block_of = [block.index for block in self.blocks for _ in range(block.start, block.end)] + [self.exit]
        for block in self.blocks[:-1]:
            last = code[block.end - 1]
            following = [self.block_of[target] for target in self.targets(last)]
            if last.op in ("ret", "exit"):
                following.append(self.exit)
            if last.op not in ENDS_BLOCK or last.guard:
                following.append(block.index + 1)
            block.successors = list(dict.fromkeys(following))
        # The reachable blocks, each before its successors except along back edges.
        self.order = postorder([0], self.successors)[::-1]
        for index in sorted(self.order):
            for successor in self.successors(index):
                self.blocks[successor].predecessors.append(index)
        self._in_pass: dict[Loop, dict[int, list[int]]] = {}

    def targets(self, instruction: Instruction) -> list[int]:
        """The instructions that a branch can go to."""
        if instruction.op not in ("bra", "brx"):
            return []
        label = instruction.operands[-1] if instruction.operands else None
        name = label.name if isinstance(label, Sym) else ""
        names = self.function.target_lists.get(name, (name,))
        if not all(each in self.function.labels for each in names):
            raise PtxError(f"a branch in {self.function.name} has no target")
        return [self.function.labels[each].index_after for each in names]

    def successors(self, block: int) -> list[int]:
        return self.blocks[block].successors

    def predecessors(self, block: int) -> list[int]:
        return self.blocks[block].predecessors

    def instructions(self, block: int) -> list[Instruction]:
        return self.function.instructions[self.blocks[block].start : self.blocks[block].end]

    def last(self, block: int) -> Instruction:
        return self.function.instructions[self.blocks[block].end - 1]

    @cached_property
    def dominator(self) -> dict[int, int]:
        """Each reachable block's immediate dominator. The entry has none."""
        return immediate_dominators(0, self.successors, self.predecessors)

    @cached_property
    def post_dominator(self) -> dict[int, int]:
        """Where the paths from each reachable block meet again; `exit` if nowhere sooner.

        Paths that trap or never end are left out, so they do not keep the others from meeting.
        """
        found = immediate_dominators(self.exit, self.predecessors, self.successors)
        stranded = {block for block in self.order if block not in found and block != self.exit}
        ends = [min(part) for part in components(stranded, self.successors) if self._closed(part)]

        def before(block: int) -> Sequence[int]:
            return ends if block == self.exit else [each for each in self.predecessors(block) if each in stranded]

        def after(block: int) -> Sequence[int]:
            return [*self.successors(block), *([self.exit] if block in ends else [])]

        return found | immediate_dominators(self.exit, before, after)

    def _closed(self, blocks: set[int]) -> bool:
        return all(successor in blocks for block in blocks for successor in self.successors(block))

    @cached_property
    def dominator_intervals(self) -> dict[int, tuple[int, int]]:
        """A block's second number lies in the interval of each block that dominates it, and of no other."""
        children: dict[int, list[int]] = {block: [] for block in self.order}
        for block, parent in self.dominator.items():
            children[parent].append(block)
        intervals: dict[int, tuple[int, int]] = {}
        for number, block in enumerate(postorder([0], children.__getitem__)):
            intervals[block] = (min([number, *(intervals[child][0] for child in children[block])]), number)
        return intervals

    def dominates(self, first: int, second: int) -> bool:
        low, high = self.dominator_intervals[first]
        return low <= self.dominator_intervals[second][1] <= high

    @cached_property
    def loops(self) -> list[Loop]:
        """Outer loops come before their inner ones."""
        found: list[Loop] = []
        pending: list[tuple[set[int], Loop | None]] = [(set(self.order), None)]
        while pending:
            region, parent = pending.pop()
            for part in components(region, self.successors):
                if len(part) == 1 and not part.intersection(self.successors(min(part))):
                    continue
                headers = [each for each in sorted(part) if each == 0 or not part.issuperset(self.predecessors(each))]
                loop = Loop(headers, part, parent, parent.depth + 1 if parent else 1)
                found.append(loop)
                if parent:
                    parent.children.append(loop)
                pending.append((part.difference(headers), loop))
        return sorted(found, key=lambda loop: (loop.depth, loop.headers[0]))

    @cached_property
    def loop_of(self) -> dict[int, Loop]:
        """The innermost loop of each block that is in one."""
        return {block: loop for loop in self.loops for block in loop.blocks}

    @cached_property
    def controllers(self) -> dict[int, list[int]]:
        """For each block, the blocks whose branch directly decides whether it runs."""
        return self._controllers({block: self.successors(block) for block in self.order}, self.post_dominator)

    def controllers_in_pass(self, loop: Loop) -> dict[int, list[int]]:
        """The same within one pass. `controllers` misses a branch that only puts a block off to a later pass."""
        if loop not in self._in_pass:
            inside = loop.blocks.difference(loop.headers)
            after = {
                block: list({each if each in inside else self.exit for each in self.successors(block)})
                for block in sorted(loop.blocks)
            }
            before = {block: self.predecessors(block) if block in inside else [] for block in loop.blocks}
            before[self.exit] = [block for block, following in after.items() if self.exit in following]
            meeting = immediate_dominators(self.exit, before.__getitem__, after.__getitem__)
            self._in_pass[loop] = self._controllers(after, meeting)
        return self._in_pass[loop]

    def _controllers(self, successors: dict[int, list[int]], meeting: dict[int, int]) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {block: [] for block in successors}
        for block, following in successors.items():
            for runner in following if len(following) > 1 else ():
                while runner not in (meeting[block], self.exit):
                    found[runner].append(block)
                    runner = meeting[runner]
        return found

    def reachable_from(self, blocks: Iterable[int], stop: Callable[[int], bool] = lambda _: False) -> set[int]:
        """These blocks and all after them. One for which `stop` holds is included but not passed."""
        return reachable(blocks, lambda block: () if stop(block) else self.successors(block))
