"""Whether loops whose inputs keep changing are stuck all the same, in every order of the threads.

It gathers the values that each word can have, and follows every pass that any mix of them allows. The writes on those
passes may add values. If none is left to add and no pass leads out, no thread can ever leave.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cudadbg._analysis.arithmetic import as_number, cut
from cudadbg._analysis.calls import is_assert
from cudadbg._analysis.evaluate import UNKNOWN, Evaluator, Mask, Value
from cudadbg._analysis.memory import SHARED_TAG, Access, written_by
from cudadbg._analysis.paths import Paths
from cudadbg._analysis.points import Point
from cudadbg._proof.loops import StuckLoop, Use, crosses_blocks, may_alias, word_keys
from cudadbg._ptx.model import Instruction, Operand

_MOST_WORDS = 8192  # of one access
_MOST_READ = 256  # words fetched from the device
_MOST_MIXES = 64
_MOST_ROUNDS = 24
_FEW_VALUES = 4
_MOST_COMPUTED = 16  # values that arithmetic may give one word
_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "add": int.__add__,
    "and": int.__and__,
    "or": int.__or__,
    "xor": int.__xor__,
}

Values = set[int] | None  # None stands for any


def are_confined(loops: Sequence[StuckLoop], disturbed: Collection[StuckLoop]) -> bool:
    """The other loops are known to go on as they did."""
    memory = _Memory(loops)
    choices: dict[StuckLoop, dict[Instruction, int]] = {loop: {} for loop in loops}
    for _ in range(_MOST_ROUNDS):
        memory.has_grown = False
        for loop in loops:
            counts = choices[loop]
            # Memory was read with threads in the middle of a pass, so the writes that were seen count in any case.
            steady = _Pass(loop, memory, None, counts)
            for use in loop.writes if loop not in disturbed else loop.seen_writes:
                steady.write(loop.point.at(use.access.instruction), use.access, use.threads)
            if loop not in disturbed:
                continue
            if math.prod(counts.values()) > _MOST_MIXES:
                return False
            reads, mixes = list(counts), itertools.product(*map(range, counts.values()))
            if not all(_Pass(loop, memory, dict(zip(reads, mix, strict=True)), counts).stays() for mix in mixes):
                return False
        if not memory.has_grown:
            return True
    return False


class _Memory:
    """The values that each word can have from now on."""

    def __init__(self, loops: Sequence[StuckLoop]) -> None:
        self.has_grown = False
        self.strays: dict[tuple[StuckLoop, Instruction], Use] = {}  # writes that could leave anything near them
        self._words: dict[int, tuple[int, Values]] = {}  # with the size that they are accessed by
        self._read = loops[0].stall.arguments.memory.read
        self._fetched = 0
        self._seen = {word: value for loop in loops for word, value in _last_reads(loop)}
        self._overwritten = {
            word
            for loop in loops
            for use in loop.writes
            if use.write and not use.write.optional and _only_stores(use.access) and use.words is not None
            if use.access.code.graph.loop_of[use.access.code.block(use.access.instruction)] is loop.facts.loop
            for word in np.unique(use.words).tolist()
        }

    def values(self, word: int, size: int) -> Values:
        if word not in self._words:
            self._words[word] = size, self._first_values(word, size)
        near = [each for each in range(word & ~7, (word | 7) + 1) if each in self._words]
        if any(self._words[each][0] != size for each in near):
            for each in near:
                self.add(each, None)
        return self._words[word][1]

    def add(self, word: int, more: Values) -> None:
        size, values = self._words[word]
        if values is not None and (more is None or not more <= values):
            self._words[word] = size, None if more is None else values | more
            self.has_grown = True

    def add_stray(self, use: Use) -> None:
        self.has_grown |= (use.loop, use.access.instruction) not in self.strays
        self.strays[use.loop, use.access.instruction] = use

    def _first_values(self, word: int, size: int) -> Values:
        if (word, size) in self._seen:
            return {self._seen[word, size]}
        if word & SHARED_TAG or self._fetched >= _MOST_READ:
            return set() if word in self._overwritten else None
        self._fetched += 1
        data = self._read(word, size)
        return {int.from_bytes(data, "little")} if data else None


class _Pass:
    """One pass of all of a loop's threads, in which each read gives the value that `mix` picks for it."""

    def __init__(
        self, loop: StuckLoop, memory: _Memory, mix: dict[Instruction, int] | None, counts: dict[Instruction, int]
    ) -> None:
        """Without a mix, only a word that has one value is known. `counts` learns how many each read can give."""
        self._loop, self._memory, self._mix, self._counts = loop, memory, mix, counts
        self._body = set(loop.facts.code.body(loop.facts.loop))
        stall = loop.stall
        self._evaluator = Evaluator(replace(stall.arguments.setting(), load=self._load), stall.residents.blocks)

    def stays(self) -> bool:
        loop, program = self._loop, self._loop.stall.kernel.plan.program
        start = loop.point.start_of(loop.facts.loop.headers[0])
        assert start
        paths = Paths(program, self._evaluator)
        for point, reached in paths.explore([start], stop=self._is_way_out).items():
            if not (threads := loop.threads & reached).any():
                continue
            if self._is_way_out(point) or paths.skips_call(point):
                return False
            for access in written_by(point.code, point.instruction):
                self.write(point, access, threads)
        return True

    def write(self, point: Point, access: Access, threads: Mask) -> None:
        if access.space == "local":
            return
        use, instruction, size = Use(self._loop, access, threads), access.instruction, access.size or 0
        is_placed = access.code is point.code and access.value is not None
        words = self._words(use, self._evaluator.address(access, point)) if is_placed else None
        if words is None:
            self._memory.add_stray(Use(self._loop, access, self._loop.threads))
            return
        operands = self._by_word(use, words, access.value, point)
        expected = self._by_word(use, words, instruction.operands[2], point) if "cas" in instruction.mods else {}
        for word, operand in operands.items():
            self._memory.add(word, _outcomes(access, self._memory.values(word, size), operand, expected.get(word)))

    def _is_way_out(self, point: Point) -> bool:
        own = self._loop.point
        frame = next((each for each in point.outwards() if (each.code, each.caller) == (own.code, own.caller)), None)
        ends = point.instruction.op in ("exit", "trap") or is_assert(point.instruction)
        returns = frame is point and point.instruction.op == "ret"
        return not frame or frame.instruction not in self._body or ends or returns

    def _words(self, use: Use, addresses: Value) -> NDArray[np.uint64] | None:
        words = use.of_each(Value(word_keys(use.stall, addresses.bits), addresses.known))
        words = use.words if words is None else words
        if words is None or crosses_blocks(use) or (use.access.size or 16) > 8 or use.access.is_mbarrier:
            return None
        return words if len(np.unique(words)) <= _MOST_WORDS else None

    def _by_word(self, use: Use, words: NDArray[np.uint64], operand: Operand | None, at: Point) -> dict[int, Values]:
        bits = use.of_each(self._evaluator.value(operand, at))
        if bits is None:
            return dict.fromkeys(np.unique(words).tolist())
        order = np.argsort(words)
        distinct, starts = np.unique(words[order], return_index=True)
        parts = np.split(cut(bits[order], 8 * (use.access.size or 8)), starts[1:])
        return {word: set(part.tolist()) for word, part in zip(distinct.tolist(), parts, strict=True)}

    def _load(self, access: Access, addresses: Value) -> Value:
        loop, instruction, size = self._loop, access.instruction, access.size or 0
        use = Use(loop, access, loop.threads)
        if instruction not in self._body or (words := self._words(use, addresses)) is None:
            return UNKNOWN
        if access.space == "local" or any(may_alias(use, each) for each in self._memory.strays.values()):
            return UNKNOWN
        distinct, inverse = np.unique(words, return_inverse=True)
        options = [self._options(use, self._memory.values(word, size)) for word in distinct.tolist()]
        if self._mix is not None and (most := max(map(len, options))) > self._counts.get(instruction, 1):
            self._counts[instruction], self._memory.has_grown = most, True
        pick = self._mix.get(instruction, 0) if self._mix else 0
        chosen = np.array([each[pick % len(each)] if each else 0 for each in options], np.uint64)
        chosen = as_number(chosen, 8 * size, instruction.types[-1][0] == "s").view(np.uint64)
        bits, known = np.zeros(loop.threads.shape, np.uint64), np.zeros_like(loop.threads)
        bits[loop.threads], known[loop.threads] = chosen[inverse], np.array([*map(bool, options)])[inverse]
        return Value(bits, known)

    def _options(self, read: Use, values: Values) -> list[int]:
        """Empty if it could give anything. Of many, those that stand for all in the one test that uses it."""
        if values is None or (self._mix is None and len(values) > 1):
            return []
        if len(values) <= _FEW_VALUES:
            return sorted(values)
        code, result = read.access.code, read.access.instruction.operands[0]
        test, *others = code.uses[code.writes[read.access.instruction.index][0]]
        sides = [each for each in test.operands[1:3] if each != result]
        if others or test.op != "setp" or len(sides) != 1:
            return sorted(values) if len(values) <= _MOST_COMPUTED else []
        if (compared := read.of_each(self._evaluator.value(sides[0], self._loop.point.at(test)))) is None:
            return []
        bits = 8 * (read.access.size or 8)
        equal = values.intersection(np.unique(cut(compared, bits)).tolist())
        signed = sorted(values, key=lambda each: each ^ 1 << bits - 1)
        return sorted({min(values), max(values), signed[0], signed[-1], *equal})


def _outcomes(access: Access, before: Values, operands: Values, expected: Values) -> Values:
    """What the write can leave in a word."""
    mods = access.instruction.mods
    if "cas" in mods:
        return set() if before is not None and expected is not None and before.isdisjoint(expected) else operands
    if _only_stores(access):
        return operands
    operator = next((_OPERATORS[each] for each in mods if each in _OPERATORS), None)
    if not operator or before is None or operands is None or access.instruction.types[-1][0] not in "bus":
        return None
    if len(before) * len(operands) > _MOST_COMPUTED:
        return None
    return {operator(old, operand) % 256 ** (access.size or 8) for old in before for operand in operands}


def _only_stores(access: Access) -> bool:
    return access.instruction.op == "st" or "exch" in access.instruction.mods


def _last_reads(loop: StuckLoop) -> list[tuple[tuple[int, int], int]]:
    """Words, with their sizes, and the values that polls made on every pass last read there."""
    found, code, records = [], loop.facts.code, loop.stall.polls
    for index, poll in enumerate(loop.facts.polls):
        size, threads = poll.access.size or 0, loop.threads & (records["which"] == index)
        if poll.access.is_strong and code.on_every_pass(code.block(poll.access.instruction), loop.facts.loop):
            words, first = np.unique(word_keys(loop.stall, records["address"])[threads], return_index=True)
            values = cut(records["value"][threads][first], 8 * size)
            found += [((word, size), value) for word, value in zip(words.tolist(), values.tolist(), strict=True)]
    return found
