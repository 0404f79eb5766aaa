"""Whether threads that repeat themselves could yet release one another, in some other order than the one seen.

A repeat shows that a loop is stuck only if its inputs give the same values in every order of the threads. So the
writes that go on near an input must be shown to change nothing. A loop for which that fails is disturbed, and must
instead be confined by every value that those writes can leave.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cudadbg._analysis.evaluate import EVERYONE, Value
from cudadbg._analysis.syncs import only_arrives, sync_of
from cudadbg._proof.confinement import are_confined
from cudadbg._proof.loops import StuckLoop, Use, crosses_blocks, may_alias, stuck_loops
from cudadbg._ptx.model import Operand
from cudadbg._state.snapshot import beside
from cudadbg._state.stall import Stall

_MONOTONIC = frozenset({"or", "and", "min", "max"})

Column = NDArray[np.uint64] | None


def can_interfere(stalls: Sequence[Stall]) -> bool:
    loops = list(stuck_loops(stalls))
    disturbed = disturbed_among(loops)
    return bool(disturbed) and (any(map(_may_release_silent, disturbed)) or not are_confined(loops, disturbed))


def disturbed_among(loops: list[StuckLoop]) -> set[StuckLoop]:
    disturbed = {loop for loop in loops if any(each.op == "activemask" for each in loop.facts.deciding)}
    while more := {loop for loop in loops if loop not in disturbed and _is_disturbed(loop, loops, disturbed)}:
        disturbed |= more
    return disturbed


def _is_disturbed(loop: StuckLoop, loops: list[StuckLoop], disturbed: set[StuckLoop]) -> bool:
    if loop.facts.meets and any(each.facts.meets and each.stall is loop.stall for each in disturbed):
        return True
    for read in loop.inputs:
        if any(may_alias(read, write) for each in disturbed for write in each.possible_writes):
            return True
        near = [write for each in loops for write in each.writes if may_alias(read, write)]
        if near and not _change_nothing(read, near):
            return True
    return False


def _may_release_silent(loop: StuckLoop) -> bool:
    """Another way through the loop may come to a sync at which silent threads wait."""
    stall, body = loop.stall, loop.facts.code.body(loop.facts.loop)
    if not loop.facts.meets:
        return False
    in_warp = not any(
        each.op == "call" or only_arrives(each) or ((sync := sync_of(each)) and sync.kind != "warp-sync")
        for each in body
    )
    if in_warp:
        return bool((beside(loop.threads) & stall.layout.at("at-warp-sync", "parked")).any())
    near = stall.rows(np.isin(stall.clusters, stall.clusters[loop.threads.any(axis=1)]))
    return bool((near & stall.residents.live & ~stall.spinning).any())


def _change_nothing(read: Use, writes: list[Use]) -> bool:
    """Whether these writes, each of which has been through a whole cycle, cannot alter what the read gives."""
    if not all(
        each.write and each.write.settles and each.write.steady and not each.write.depends_on for each in writes
    ):
        return False
    if _is_one_threads_own(read, writes):
        # Two that each settle can still take turns, unless the state has what they read.
        polls = {each.instruction for each in read.loop.facts.inputs}
        return len(writes) == 1 or all(each.access.instruction in polls for each in writes)
    if len({each.access.size for each in writes}) > 1:
        return False
    return any(rule(writes) for rule in (_only_saturate, _swap_one_value, _read_back_alike, _agree, _have_one_writer))


def _is_one_threads_own(read: Use, writes: list[Use]) -> bool:
    """Then no order of the threads can matter."""
    if any(each.loop is not read.loop for each in writes):
        return False
    if read.access.space == "local":
        return True
    is_shared = read.stall.arguments.is_private(read.access) and not crosses_blocks(read)
    if read.threads.sum(axis=1 if is_shared else None).max() == 1:
        return True
    uses = [read, *writes]
    owners = [np.flatnonzero(each.threads).astype(np.uint64) for each in uses]
    return len({each.access.size for each in uses}) == 1 and _is_alike_by_word(uses, owners)


def _only_saturate(writes: list[Use]) -> bool:
    """Bits are only set, say, or a minimum only lowered."""
    kinds = {
        (*_MONOTONIC.intersection(each.access.instruction.mods), *each.access.instruction.types) for each in writes
    }
    return len(kinds) == 1 and not _MONOTONIC.isdisjoint(writes[0].access.instruction.mods)


def _swap_one_value(writes: list[Use]) -> bool:
    """Compare-and-swaps that all expect the same value change a word at most once."""
    if not all("cas" in each.access.instruction.mods for each in writes):
        return False
    return _is_uniform([_operand(each, each.access.instruction.operands[2]) for each in writes])


def _read_back_alike(writes: list[Use]) -> bool:
    """Each atomic reads what the one before it left. If all keep reading one value, all leave it."""
    if not all(each.access.instruction.op == "atom" and each.loop.is_only_poll(each.access) for each in writes):
        return False
    read = [each.of_each(Value(each.stall.polls["value"], EVERYONE)) for each in writes]
    return all(map(_is_same_each_pass, writes)) and (_is_uniform(read) or _is_alike_by_word(writes, read))


def _agree(writes: list[Use]) -> bool:
    """Each word is only ever given one value."""
    if not all(
        each.access.instruction.op == "st" or {"exch", "cas"} & {*each.access.instruction.mods} for each in writes
    ):
        return False
    values = [_operand(each, each.access.value) for each in writes]
    return _is_uniform(values) or _is_alike_by_word(writes, values)


def _have_one_writer(writes: list[Use]) -> bool:
    """Each word is written by one thread, at one instruction and with a value that stays the same."""
    if not all(_is_same_each_pass(each) or (each.write and each.write.is_fixed) for each in writes):
        return False
    writers = [np.flatnonzero(each.threads).astype(np.uint64) + np.uint64(n << 32) for n, each in enumerate(writes)]
    return _is_uniform(writers) or _is_alike_by_word(writes, writers)


def _is_same_each_pass(write: Use) -> bool:
    facts = write.loop.facts
    is_own = write.access.code is facts.code and (
        facts.code.graph.loop_of.get(facts.code.block(write.access.instruction)) is facts.loop
    )
    return is_own and bool((write.stall.evidence["window"][write.threads] == 1).all())


def _operand(use: Use, operand: Operand | None) -> Column:
    if use.access.code is use.loop.point.code:
        return use.of_each(use.stall.strict_evaluator.value(operand, use.loop.point.at(use.access.instruction)))
    points = [each for each in use.stall.kernel.points if each.instruction is use.access.instruction]
    values = [use.of_each(use.stall.strict_evaluator.value(operand, each)) for each in points]
    return values[0] if values and _is_uniform(values) else None


def _is_uniform(columns: Sequence[Column]) -> bool:
    known = [each for each in columns if each is not None]
    return len(known) == len(columns) and all((each == known[0][0]).all() for each in known)


def _is_alike_by_word(uses: list[Use], columns: Sequence[Column]) -> bool:
    """Whether all threads that touch one word have the same entry."""
    words = [each.words for each in uses if each.words is not None and not crosses_blocks(each)]
    known = [each for each in columns if each is not None]
    if not len(words) == len(known) == len(uses):
        return False
    keys = np.concatenate(words)
    order = np.argsort(keys)
    return not ((np.diff(keys[order]) == 0) & (np.diff(np.concatenate(known)[order]) != 0)).any()
