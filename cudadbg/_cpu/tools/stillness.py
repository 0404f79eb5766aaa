"""Shows that no order of the threads can end a standstill, by watching them instead of reading their code.

The analysis cannot see through a debug build's calls and stack. But suppose that memory stays as it is while every
thread either waits or comes back to the same whole state, without a sync or a look at the clock. Then each would do
just that in any order. It is tried in a fork, so the run is left as it was.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import time

import numpy as np

from cudadbg._cpu.dsl.compiler import PREFIX
from cudadbg._cpu.dsl.language import size_of
from cudadbg._cpu.executor import Executor, Kernel
from cudadbg._cpu.executor.address_space import Pages
from cudadbg._cpu.executor.jit import jit
from cudadbg._cpu.executor.journal import Journal
from cudadbg._cpu.layout.frames import Frame, slot_bits
from cudadbg._cpu.layout.segments import Piece
from cudadbg._cpu.machine.records import Ending, State, Warp
from cudadbg._cpu.tools import repeats
from cudadbg._cpu.tools.repeats import ACTS, FORBIDDEN, TABLE_BITS, Cycle, Repeats
from cudadbg._cpu.tools.stepper.threads import Codes, Residents
from cudadbg._probe import table
from cudadbg._ptx import effects
from cudadbg._ptx.marks import KEPT, STATEMENT
from cudadbg._ptx.model import Instruction

_SLICE_S = 0.002
_MOST_SLICES = 12
_PATIENCE_S = 15.0
_MAP_FIXED = 0x10
# These depend on other threads, or have effects that no event tells of.
_ENTANGLED = frozenset({"activemask", "bar", "barrier", "cp", "sust", "sured", "stmatrix", "red"})
_CHANGING = ("%clock", "%globaltimer", "%pm")


def only_repeats(executor: Executor) -> bool:
    if pid := os.fork():
        return os.waitpid(pid, 0)[1] == 0
    try:
        os._exit(not _watch(executor))
    finally:
        os._exit(1)


def _watch(executor: Executor) -> bool:
    deadline, machine, slots = time.monotonic() + _PATIENCE_S, executor.machine, table.slots_on(executor.card)
    where, flags = ctypes.c_void_p(executor.table_address), mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED
    size, rights = ctypes.c_size_t(table.size_on(executor.card)), mmap.PROT_READ | mmap.PROT_WRITE
    ctypes.CDLL(None).mmap(where, size, rights, flags, -1, ctypes.c_long(0))  # the watchdog shares the real one
    executor.journal, executor.tool = Journal(executor.memory), None
    executor.journal.close()
    executor.silence()
    sizes = {"written": 16 << TABLE_BITS, "cycles": 32 * slots * size_of(Cycle)}
    pages = {
        name: Pages(each) for name, each in (sizes | dict.fromkeys(("moved", "acted", "repeated"), 4 * slots)).items()
    }
    state = Repeats((own := Pages(size_of(Repeats))).address)
    for name, each in pages.items():
        setattr(state, name, each.address)
    state.hook, machine.stepper = jit().address(PREFIX + repeats.follow_segment.__name__), state
    executor.listen(repeats.hear_write, own.address)
    lists: list[np.ndarray] = []
    for running in executor.running:
        running.switch_to(running.kernel if running.kernel.tells else running.kernel.telling(executor.backing))
        _mark(running.kernel, lists)
    before = executor.census()
    for number in range(_MOST_SLICES):
        state.is_judging = number >= 2
        executor.run(_SLICE_S)
        if state.has_failed or machine.trouble or executor.census() != before or time.monotonic() > deadline:
            return False
        if state.is_judging and _have_all_repeated(executor, state):
            return True
    return False


def _have_all_repeated(executor: Executor, state: Repeats) -> bool:
    for running in executor.running:
        for row in Residents(executor, Codes({}), running).select():
            warp = Warp(row.warp)
            slot = warp.block.sm * executor.machine.warps_per_sm + warp.slot
            is_below_top = executor.schedule == "lockstep" and (state.moved[slot] or not warp.active)
            is_held = row.state >= State.AT_SYNC or is_below_top
            if row.mask & ~state.repeated[slot] & (state.moved[slot] if is_held else -1):
                return False
    return True


def _mark(kernel: Kernel, lists: list[np.ndarray]) -> None:
    for number, (frame, piece) in enumerate(kernel.program.segments):
        own = [each for each in piece.instructions if not effects.is_probe(each)]
        if piece.ending == Ending.LATCH:
            lists.append(_live_registers(frame, piece))
            mark = lists[-1].ctypes.data
        elif piece.ending == Ending.EXIT or any(_is_entangled(each, piece) for each in own):
            mark = FORBIDDEN
        else:
            mark = ACTS * any(each.op in (STATEMENT, "ld", "atom", "mbarrier") for each in own)
        kernel.segments["mark"][number] = mark


def _live_registers(frame: Frame, piece: Piece) -> np.ndarray:
    names = [each for each in frame.live_at(piece) if not each.startswith(("%cdbg", KEPT)) and each not in frame.steady]
    return np.array(
        [len(names), *(n for each in names for n in (frame.slots[each], slot_bits(frame.bits[each])))], np.int64
    )


def _is_entangled(instruction: Instruction, piece: Piece) -> bool:
    if instruction is piece.last and piece.ending not in (Ending.CALL, Ending.SLEEP, Ending.SWITCH):
        return True
    is_service = instruction.op == "call" and instruction in piece.body
    is_arrival = instruction.op == "mbarrier" and instruction.mods[0] not in ("try_wait", "test_wait")
    sees_time = any(each.name.startswith(_CHANGING) for each in effects.leaves(instruction.operands))
    return instruction.op in _ENTANGLED or is_service or is_arrival or sees_time
