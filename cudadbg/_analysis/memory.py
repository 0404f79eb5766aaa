"""Which instructions touch memory, and which variable or parameter their addresses derive from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from cudadbg._analysis.dataflow import Code
from cudadbg._ptx import effects
from cudadbg._ptx.model import TYPE_BYTES, Address, Group, Imm, Instruction, Operand, Reg, Sym

SHARED_TAG = 1 << 62  # marks an address as an offset in shared memory
SHARED_OFFSET = 0xFFFFFF  # the bits above it name a block of the cluster

_STRONG = frozenset({"volatile", "relaxed", "acquire", "cv", "mmio"})
_LOADS = frozenset({"ld", "ldu", "atom", "ldmatrix", "tex", "tld4", "suld"})
_STORES = frozenset({"st", "atom", "red", "stmatrix", "sust", "sured"})
_KEEPS_POINTER = frozenset({"mov", "cvt", "cvta", "add", "sub", "and", "or", "xor", "selp", "mapa", "min", "max"})


class Root(NamedTuple):
    """A variable, or the pointer at an offset in a parameter. UNKNOWN stands for any memory."""

    name: str
    offset: int | None = None  # None for a variable


UNKNOWN = Root("")


@dataclass(frozen=True, eq=False)
class Access:
    code: Code
    instruction: Instruction
    address: Address

    @property
    def space(self) -> str | None:
        """None if it is generic, or if the instruction names several."""
        if self.instruction.op == "cp":
            return "shared" if self.is_mbarrier else self.instruction.space
        return "shared" if self.is_mbarrier and self.instruction.space else self.instruction.space

    @property
    def is_mbarrier(self) -> bool:
        instruction = self.instruction
        if instruction.op == "mbarrier" or "mbarrier" in instruction.mods:
            return True
        signals = any(mod.startswith("mbarrier::") for mod in instruction.mods)
        return signals and self.address is [each for each in instruction.operands if isinstance(each, Address)][-1]

    @property
    def is_strong(self) -> bool:
        """Whether it is a read that is sure to see other threads' writes."""
        return self.instruction.op in ("atom", "mbarrier") or not _STRONG.isdisjoint(self.instruction.mods)

    @property
    def size(self) -> int | None:
        if self.is_mbarrier:
            return 8
        if self.instruction.op not in ("ld", "ldu", "st", "atom", "red") or not self.instruction.types:
            return None
        width = next((int(mod[1]) for mod in self.instruction.mods if mod in ("v2", "v4", "v8")), 1)
        return width * TYPE_BYTES[self.instruction.types[-1]]

    @property
    def value(self) -> Operand | None:
        """What a plain or atomic write stores or combines."""
        position = self.instruction.operands.index(self.address) + 1 + ("cas" in self.instruction.mods)
        plain = self.instruction.op in ("st", "atom", "red") and position < len(self.instruction.operands)
        return self.instruction.operands[position] if plain else None


def read_by(code: Code, instruction: Instruction) -> Access | None:
    """The read of memory that can change while the kernel runs, if this is one."""
    op, mods = instruction.op, instruction.mods
    waits = op == "mbarrier" and mods[:1] in (("try_wait",), ("test_wait",), ("arrive",))
    if (op in _LOADS or waits or (op in ("wmma", "multimem") and mods[0][0] == "l")) and instruction.space != "param":
        address = effects.address_of(instruction)
        return Access(code, instruction, address) if address else None
    return None


def written_by(code: Code, instruction: Instruction) -> list[Access]:
    op, mods = instruction.op, instruction.mods
    addresses = [each for each in instruction.operands if isinstance(each, Address)]
    if not addresses or instruction.space == "param" or op.startswith("prefetch") or "prefetch" in mods:
        return []
    if op == "mbarrier" and mods[0] in ("try_wait", "test_wait"):
        return []
    if op not in _STORES and (op == "fence" or (op != "mbarrier" and read_by(code, instruction))):
        return []
    accesses = [Access(code, instruction, address) for address in addresses]
    if op == "atom" and _changes_nothing(accesses[0]):
        return []
    return [each for each in accesses if each is accesses[0] or each.is_mbarrier]


def _changes_nothing(atomic: Access) -> bool:
    instruction, value = atomic.instruction, atomic.value
    constant = None if value is None else atomic.code.constant(value, instruction)
    if "cas" in instruction.mods:
        compared = instruction.operands[2]
        return compared == value or (constant is not None and constant == atomic.code.constant(compared, instruction))
    return constant == 0 and not {"add", "or", "xor"}.isdisjoint(instruction.mods)


def local_roots(code: Code, operand: Operand | None) -> set[Root]:
    """What an address derives from, as far as this function shows."""
    roots: set[Root] = set()
    pending, seen = [operand], set()
    parameters = {each.name for each in code.function.params}
    is_short = isinstance(operand, Reg) and code.function.registers.get(operand.name, "").endswith("32")
    while pending:
        for leaf in effects.leaves([pending.pop()]):
            if leaf in seen:
                continue
            seen.add(leaf)
            if isinstance(leaf, Sym):
                roots.add(UNKNOWN if leaf.name in parameters else Root(leaf.name))
            for made in code.definitions.get(leaf.name, ()) if isinstance(leaf, Reg) else ():
                wide = code.function.registers.get(leaf.name, "").endswith("64")
                address = effects.address_of(made)
                if wide and _joins_halves(made):
                    roots.add(UNKNOWN)
                elif made.op in _KEEPS_POINTER:
                    pending += made.operands[1:3]
                elif made.op == "mad":
                    pending.append(made.operands[3])
                elif made.op == "ld" and address and isinstance(address.base, Sym) and address.base.name in parameters:
                    if wide or not code.function.is_kernel:
                        element = code.writes[made.index].index(leaf.name)
                        roots.add(Root(address.base.name, address.offset + 8 * element))
                elif (wide or is_short) and (address or made.op in ("shfl", "call")):
                    roots.add(UNKNOWN)
    return roots or {UNKNOWN}


def has_same_address(first: Access, second: Access) -> bool:
    def source(access: Access) -> object:
        base, made = access.code.origin(access.address.base or Imm(0), access.instruction)
        return made.operands[1] if made and made.op == "cvta" else base, access.address.offset

    return source(first) == source(second)


def _joins_halves(made: Instruction) -> bool:
    """As when a pointer comes through two shuffles."""
    return (
        made.op == "bfi"
        or (made.op == "shl" and made.operands[2] == Imm(32))
        or (made.op == "mov" and isinstance(made.operands[1], Group))
    )
