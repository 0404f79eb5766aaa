"""Which registers an instruction reads and writes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from cudadbg._ptx.model import Address, Group, Instruction, Operand, Reg, Special, Sym

# Instructions whose first operand is not a result, although it may be a register.
_NO_RESULT = frozenset(
    {"bra", "brx", "nanosleep", "pmevent", "setmaxnreg", "stackrestore", "cp", "tcgen05", "griddepcontrol"}
)


def results(instruction: Instruction) -> Operand | None:
    """The operand that the instruction writes, if it has one."""
    op, operands = instruction.op, instruction.operands
    if not operands or isinstance(operands[0], Address):
        return None
    if op == "call":
        return operands[0] if isinstance(operands[0], Group) else None
    if op in ("bar", "barrier"):
        return operands[0] if "red" in instruction.mods else None
    if op == "tcgen05" and instruction.mods[:1] == ("ld",):
        return operands[0]
    return None if op in _NO_RESULT else operands[0]


def sources(instruction: Instruction) -> tuple[Operand, ...]:
    # `wgmma` adds to its result.
    keeps_first = results(instruction) is None or instruction.op == "wgmma"
    return instruction.operands if keeps_first else instruction.operands[1:]


def leaves(operands: Iterable[Operand | None]) -> Iterator[Reg | Special | Sym]:
    for operand in operands:
        if isinstance(operand, Reg | Special | Sym):
            yield operand
        elif isinstance(operand, Address):
            yield from leaves((operand.base, *operand.rest))
        elif isinstance(operand, Group):
            yield from leaves(operand.items)


def written(instruction: Instruction) -> list[str]:
    return _registers((results(instruction),))


def read(instruction: Instruction) -> list[str]:
    """The guard included."""
    return _registers((instruction.guard, *sources(instruction)))


def _registers(operands: Iterable[Operand | None]) -> list[str]:
    names = []
    for operand in operands:
        if type(operand) is Reg:
            names.append(operand.name)
        elif type(operand) in (Address, Group):
            names += [leaf.name for leaf in leaves((operand,)) if isinstance(leaf, Reg)]
    return names


def address_of(instruction: Instruction) -> Address | None:
    return next((operand for operand in instruction.operands if isinstance(operand, Address)), None)


def callee(instruction: Instruction) -> str | None:
    """The function that a `call` names; None if it goes through a pointer."""
    target = next((operand for operand in instruction.operands if not isinstance(operand, Group)), None)
    return target.name if isinstance(target, Sym) else None


def is_probe(instruction: Instruction) -> bool:
    return "cdbg" in str(instruction.operands)
