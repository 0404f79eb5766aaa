"""What the checker needs to know of each instruction of a kernel."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cudadbg._analysis.bounds import is_invariant
from cudadbg._analysis.dataflow import Code
from cudadbg._analysis.memory import Access, has_same_address, read_by, written_by
from cudadbg._cpu.layout.program import Program
from cudadbg._cpu.tools.checks.state import Site
from cudadbg._ptx import effects
from cudadbg._ptx.graphs import reachable
from cudadbg._ptx.model import Imm, Instruction
from cudadbg._target.worker import Frames

_MOVES = frozenset({"mov", "cvt", "prmt", "bfi", "shl", "shr", "and", "or"})


def site_flags(program: Program) -> NDArray[np.uint8]:
    return np.array([flags for function in program.frames for flags in _flags_in(Code(function))], np.uint8)


def barrier_lines(program: Program) -> NDArray[np.int64]:
    """A number for the place of each __syncthreads(), and 0 for anything else."""
    numbers: dict[Frames, int] = {(): 0}
    lines = np.zeros(len(program.sites), np.int64)
    for site, each in enumerate(program.sites):
        # Unlike `barrier.sync`, this one is for all threads to run at one place.
        if each.op == "bar" and "warp" not in each.mods and Imm(0) in each.operands[:2]:
            lines[site] = numbers.setdefault(frames_of(program, site), len(numbers))
    return lines


def frames_of(program: Program, site: int) -> Frames:
    before = program.sites[site::-1]
    place, frames = next((each.loc for each in before if each.loc and each.loc.line), None), []
    while place:
        frames.append((program.library.module.files.get(place.file, ""), place.line))
        place = place.inlined_at
    return tuple(frames)


def _flags_in(code: Code) -> Iterator[int]:
    loads = Counter(each.loc for each in code.instructions if each.op == "ld" and each.space != "param")
    swaps = [access for each in code.instructions if each.op == "atom" and (access := read_by(code, each))]
    locks = {_key(each): flags for each in swaps if (flags := _lock_flags(each))}
    seeds = {
        made
        for each in swaps
        if "cas" in each.instruction.mods
        for made in reachable(code.feeding(each.instruction), code.feeding)
        if made.op == "ld"
        and (read := read_by(code, made))
        and (has_same_address(read, each) or each.size == read.size)
    }
    for each in code.instructions:
        access = read_by(code, each)
        flags = locks.get(_key(access), 0) if access else 0
        if each.op == "mbarrier" or any(mod.startswith("mbarrier") for mod in each.mods):
            flags |= Site.IS_USED * (each.op == "mbarrier" and each.mods[0].endswith("_wait"))
        elif each.op == "cp":
            flags |= Site.COPIES_LATER * ("bulk" not in each.mods)
        elif access and each.op in ("ld", "atom") and code.is_used(each):
            is_whole = loads[each.loc] > 1 or (access.size or 0) > 4
            steps = _copying_steps(code, each) if each.op == "ld" and not access.is_strong else None
            flags |= Site.IS_USED * (not steps or not (is_whole or _sets_bits(access, steps)))
            flags |= Site.DRAWS_TICKET * (each.op == "atom" and _draws_ticket(access))
        elif each.op == "atom" and "exch" in each.mods:
            flags |= Site.OVERWRITES
        yield flags | Site.SEEDS_SWAP * (each in seeds)


def _key(access: Access) -> object:
    """The same for the copy of a loop's first pass that the compiler puts ahead of it."""
    return access.instruction.loc, access.instruction.opcode


def _lock_flags(swap: Access) -> int:
    code, instruction = swap.code, swap.instruction
    loop = code.graph.loop_of.get(code.block(instruction))
    is_swap = (
        not {"cas", "exch"}.isdisjoint(instruction.mods)
        and code.constant(instruction.operands[2], instruction) is not None
    )
    if (
        not is_swap
        or not loop
        or not code.is_used(instruction)
        or not is_invariant(code, loop, swap.address.base or Imm(0))
    ):
        return 0
    writes = [each for each in code.body(loop) if written_by(code, each) and not effects.is_probe(each)]
    return Site.TAKES_LOCK | Site.WAITS_FOR_LOCK * (writes == [instruction])


def _draws_ticket(atomic: Access) -> bool:
    """CUDA's own guide lets the last block to count itself read the others' results with no fence of its own."""
    return not {"add", "inc", "dec"}.isdisjoint(atomic.instruction.mods) and bool(
        written_by(atomic.code, atomic.instruction)
    )


def _sets_bits(load: Access, steps: set[Instruction]) -> bool:
    """As an assignment to a bit-field does: it masks the word and stores it back."""
    stores = [store for each in steps for store in written_by(load.code, each)]
    return any(each.op in ("and", "bfi") for each in steps) and all(has_same_address(load, each) for each in stores)


def _copying_steps(code: Code, load: Instruction) -> set[Instruction] | None:
    """None if its value is used for anything but to be stored."""
    steps, pending = {load}, [load]
    while pending:
        for use in (use for name in code.writes[pending.pop().index] for use in code.uses.get(name, ())):
            if use not in steps and use.op != "st":
                if use.op not in _MOVES:
                    return None
                pending.append(use)
            steps.add(use)
    return steps
