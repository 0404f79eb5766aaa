"""A function's frame: slots for the registers that outlive a segment, and its local memory."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator

from cudadbg._analysis.dataflow import Code
from cudadbg._card import round_up
from cudadbg._cpu.dsl.language import lanes
from cudadbg._cpu.layout.reads import Reads
from cudadbg._cpu.layout.segments import Callees, Piece, cut
from cudadbg._cpu.machine.records import (
    LOCAL_CELL,
    ROW_BYTES,
    ROW_LONGS_AT,
    ROW_PREDICATES,
    ROW_PREDICATES_AT,
)
from cudadbg._ptx import effects
from cudadbg._ptx.marks import KEPT
from cudadbg._ptx.model import TYPE_BYTES, Address, Function, Imm, Instruction, Reg, Special, Sym, Variable

CARRY = "%carry"
UPPER = ".upper"  # a 128-bit register is two of 64 bits
ALLOCA = "%alloca"  # a frame's room for `alloca`, after a cell that counts the bytes in use
ALLOCA_BYTES = 16 << 10
_PURE = {"mov", "cvt", "cvta", "add", "sub", "mul", "mad", "fma", "div", "rem", "neg", "abs", "min", "max"}
_PURE |= {"and", "or", "xor", "not", "shl", "shr", "setp", "selp", "rcp", "sqrt"}
_SAME_IN_A_WARP = ("%ctaid", "%nctaid", "%ntid", "%cluster", "%ncluster", "%envreg", "%dynamic_smem")


def argument_offsets(variables: Iterable[Variable]) -> Iterator[tuple[Variable, int]]:
    """Results, then parameters, open a frame. A caller can work this out without knowing the callee."""
    offset = 0
    for variable in variables:
        yield variable, offset
        offset += round_up(variable.size, LOCAL_CELL)


class Frame:
    def __init__(self, function: Function, callees: Callees) -> None:
        self.function = function
        code = Code(function)
        self.pieces, self.reads = cut(code.graph, callees), Reads(code)
        self.bits = {name: 1 if kind == "pred" else 8 * TYPE_BYTES[kind] for name, kind in function.registers.items()}
        wide = [name for name, bits in self.bits.items() if bits == 128]
        self.bits |= {CARRY: 1} | {half: 64 for name in wide for half in (name, name + UPPER)}
        self._reads = [self._halves(effects.read(each)) for each in function.instructions]
        self.writes = [self._halves(effects.written(each)) for each in function.instructions]
        for each in function.instructions:
            self._reads[each.index] += [CARRY] * (each.op in ("addc", "subc", "madc"))
            self.writes[each.index] += [CARRY] * ("cc" in each.mods)
        # The assembler fuses a product into the sums that use it, if nothing else does.
        others = (each for each in function.instructions if each.op not in ("add", "sub") or len(each.mods) > 1)
        self.not_only_summed = {name for each in others for name in self._reads[each.index]}
        self.kept = {name for name in function.registers if name.startswith(KEPT)}
        self.steady = self._steady() - self.kept if function.is_kernel else set()
        self.literals = self._literals()
        self.saved: list[set[str]] = []  # what each segment must store
        self.slots: dict[str, int] = {}
        self._liveness: tuple[list[str], list[int]] = [], []
        self.register_bytes = self._place_registers(self._lifetimes())
        self.locals: dict[str, int] = {}
        self.local_bytes = self._place_locals()

    @property
    def size(self) -> int:
        return self.local_bytes << 32 | self.register_bytes

    def live_at(self, piece: Piece) -> list[str]:
        names, live_in = self._liveness
        return [names[index] for index in lanes(live_in[piece.number])]

    def _halves(self, names: list[str]) -> list[str]:
        return names + [name + UPPER for name in names if name + UPPER in self.bits]

    def _steady(self) -> set[str]:
        """Registers that only ever hold one value in a warp. One copy serves all lanes, and its uses stay scalar."""
        definitions = Counter(name for names in self.writes for name in names)
        found: set[str] = set()
        for piece in self.pieces:
            for each in piece.body:
                names = self.writes[each.index]
                if len(names) == 1 and definitions[names[0]] == 1 and not each.guard and self._is_steady(each, found):
                    found.add(names[0])
        return found

    def _literals(self) -> dict[str, int]:
        """The steady registers that hold a whole number."""
        moves = (each.operands for each in self.function.instructions if each.op == "mov" and len(each.operands) == 2)
        return {
            to.name: source.value
            for to, source in moves
            if isinstance(to, Reg) and to.name in self.steady and isinstance(source, Imm) and not source.float_bits
        }

    def _is_steady(self, instruction: Instruction, steady: set[str]) -> bool:
        if instruction.op == "ld":
            source = instruction.operands[1]
            named = source.base.name if isinstance(source, Address) and isinstance(source.base, Sym) else None
            return bool(named) and instruction.space in ("param", "const") and named not in self.function.variables
        return instruction.op in _PURE and all(
            leaf.name in steady if isinstance(leaf, Reg) else not isinstance(leaf, Special) or _is_shared(leaf)
            for leaf in effects.leaves(effects.sources(instruction))
        )

    def _usage(self, piece: Piece) -> tuple[set[str], set[str]]:
        """What the segment reads before it writes it, and what it writes."""
        needs = set(self.kept)
        writes: set[str] = set()
        for each in piece.instructions:
            written = [] if each is piece.last else self.writes[each.index]
            needs.update(
                name for name in self._reads[each.index] + (written if each.guard else []) if name not in writes
            )
            writes.update(written)
        if piece.condition and piece.condition.name not in writes:
            needs.add(piece.condition.name)
        return needs, writes

    def _lifetimes(self) -> dict[str, tuple[int, int]]:
        """The first and last segment that needs each slot."""
        usage = [self._usage(piece) for piece in self.pieces]
        names = sorted(set().union(*(needs for needs, _ in usage)))
        bit = {name: 1 << index for index, name in enumerate(names)}
        live_in = [sum(bit[name] for name in needs) for needs, _ in usage]
        written = [sum(bit.get(name, 0) for name in writes) for _, writes in usage]
        live_out = [0] * len(usage)
        changed = True
        while changed:
            changed = False
            for piece in reversed(self.pieces):
                after = 0
                for successor in piece.successors:
                    after |= live_in[successor.number]
                changed |= after != live_out[piece.number]
                live_out[piece.number] = after
                live_in[piece.number] |= after & ~written[piece.number]
        self.saved = [
            {name for name in writes if bit.get(name, 0) & after}
            for (_, writes), after in zip(usage, live_out, strict=True)
        ]
        self._liveness = names, live_in
        present = [(number, live_in[number] | live_out[number]) for number in range(len(usage))]
        first, last = _first_seen(present), _first_seen(present[::-1])
        return {name: (first[index], last[index]) for index, name in enumerate(names)}

    def _place_registers(self, lifetimes: dict[str, tuple[int, int]]) -> int:
        # Word 0 holds the segment to return to.
        counts = {1: 0, 32: 0 if self.function.is_kernel else 1, 64: 0}
        busy: dict[int, list[tuple[int, int]]] = {width: [] for width in counts}
        for name in sorted(lifetimes.keys() - self.steady, key=lambda each: (lifetimes[each], each)):
            (first, last), width = lifetimes[name], slot_bits(self.bits[name])
            if busy[width] and busy[width][0][0] < first:
                index = heapq.heappop(busy[width])[1]
            else:
                index, counts[width] = counts[width], counts[width] + 1
            heapq.heappush(busy[width], (last, index))
            if width == 1:
                self.slots[name] = index // ROW_PREDICATES * ROW_BYTES + ROW_PREDICATES_AT + index % ROW_PREDICATES * 4
            else:
                self.slots[name] = index * ROW_BYTES + (ROW_LONGS_AT if width == 64 else 0)
        size = ROW_BYTES * max(counts[32], counts[64], -(-counts[1] // ROW_PREDICATES))
        steady = sorted(lifetimes.keys() & self.steady)
        self.slots |= {name: size + 8 * index for index, name in enumerate(steady)}
        return size + round_up(8 * len(steady), 64)

    def _place_locals(self) -> int:
        function = self.function
        passed = [] if function.is_kernel else [*function.returns, *function.params]
        own = [variable for variable in function.variables.values() if variable.space == "local"]
        if any(each.op in ("alloca", "stacksave") for each in function.instructions):
            own.append(Variable(ALLOCA, "local", "b8", LOCAL_CELL + ALLOCA_BYTES, LOCAL_CELL))
        size = 0
        for variable, offset in argument_offsets([*passed, *own]):
            self.locals[variable.name], size = offset, offset + round_up(variable.size, LOCAL_CELL)
        # Each call declares its arguments in a scope of its own, so scopes that are side by side share their room.
        by_scope: dict[int, list[Variable]] = {}
        for name, variable in function.variables.items():
            if variable.space == "param":
                by_scope.setdefault(int(name.partition("@")[2] or 0), []).append(variable)
        ends: list[int] = []
        for scope, parent in enumerate(function.scope_parents):
            ends.append(ends[parent] if scope else size)
            for variable in by_scope.get(scope, ()):
                self.locals[variable.name] = ends[-1]
                ends[-1] += round_up(variable.size, LOCAL_CELL)
        return max(ends)


def slot_bits(bits: int) -> int:
    return bits if bits in (1, 64) else 32


def _is_shared(special: Special) -> bool:
    return special.name.startswith(_SAME_IN_A_WARP)


def _first_seen(sets: list[tuple[int, int]]) -> dict[int, int]:
    found: dict[int, int] = {}
    seen = 0
    for number, members in sets:
        found |= dict.fromkeys(lanes(members & ~seen), number)
        seen |= members
    return found
