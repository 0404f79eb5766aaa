"""How a seed changes the order in which warps run.

CUDA promises only that a thread which has started goes on in the end. So any warp may be held up anywhere, for any
finite time, and that is all that a seed does: it puts lanes to sleep just before an access that others can see. Nothing
starves, so a correct spin lock still ends. Blocks still start in order, as on every card, which CUB's scans rely on.

A bug usually needs one long delay at one instruction. So each seed picks some instructions and some warps to be slow,
and delays range from a few instructions to thousands of passes of a loop. A warp is held up less and less often at one
place, or a polling loop would spend the run asleep.
"""

from __future__ import annotations

from cudadbg._cpu.dsl.language import native
from cudadbg._cpu.machine.events import block_number
from cudadbg._cpu.machine.records import DELAY_SLOTS, Warp

SHORTEST_DELAY_NS = 100
DOUBLINGS = 13
STRONG_ACCESS = 2


@native
def scrambled(seed: int, value: int) -> int:
    mix = (seed ^ value * 0x2545F4914F6CDD1D) * -0x61C8864680B583EB
    return (mix ^ mix >> 29) * -0x40A7B892E31B1A47 >> 24 & 0xFFFFFFFF


@native
def delay_before(warp: Warp, pc: int, exposure: int) -> int:
    """In nanoseconds. `exposure` is STRONG_ACCESS, or 1 for a plain store."""
    seed = warp.machine.seed
    own = scrambled(seed, (warp.grid.id << 32 | block_number(warp, warp.block)) << 5 | warp.index)
    warp.steps += 1
    draw = scrambled(own, warp.steps)
    odds = (2 if scrambled(seed, pc) % 4 == 0 else 24) * (1 if own % 2 else 3) * (1 if exposure == STRONG_ACCESS else 3)
    if (draw >> 8) % (odds * (1 + warp.delays[pc % DELAY_SLOTS])):
        return 0
    warp.delays[pc % DELAY_SLOTS] += 1
    return SHORTEST_DELAY_NS << (draw & 0xFF) % DOUBLINGS
