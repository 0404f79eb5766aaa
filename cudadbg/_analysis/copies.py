"""Which inlined call an instruction of an unrolled loop came from.

nvcc spells a chain of inlined calls out only once. Later copies give just the innermost step, which reads as the latest
call to that function even if the loop has several.
"""

from __future__ import annotations

from functools import lru_cache
from itertools import pairwise

from cudadbg._analysis.dataflow import Code
from cudadbg._ptx.model import Instruction, Location

# Every copy of a loop's body keeps these, in order.
_LANDMARKS = frozenset({"st", "atom", "red", "bar", "barrier", "mbarrier", "bra", "call", "shfl", "vote", "cp"})


def location_of(code: Code, instruction: Instruction) -> Location | None:
    place = instruction.loc
    if not place or not place.inlined_at or not place.inlined_at.inlined_at:
        return place
    return _corrections(code, instruction.opcode, place[:3]).get(instruction, place)


@lru_cache(maxsize=256)
def _corrections(code: Code, opcode: str, position: tuple[int, int, int]) -> dict[Instruction, Location | None]:
    peers = [each for each in code.instructions if each.loc and each.loc[:3] == position and each.opcode == opcode]
    firsts = sorted({each.loc: index for index, each in reversed(list(enumerate(peers)))}.values())
    between = [
        [
            (each.op, each.loc and each.loc.line)
            for each in code.instructions[a.index : b.index]
            if each.op in _LANDMARKS
        ]
        for a, b in pairwise(peers)
    ]
    found: dict[Instruction, Location | None] = {}
    for count, end in enumerate([*firsts[1:], len(peers)], 1):
        for start, second in pairwise(firsts[:count]):
            period = firsts[count - 1] + second - 2 * start  # if each call has as many of them as the first
            repeats = end - start > period and (end - start) % period == 0
            if repeats and between[start : start + period - 1] == between[start + period : start + 2 * period - 1]:
                found |= {peers[at]: peers[start + (at - start) % period].loc for at in range(start + period, end)}
                break
    return found
