"""Which inlined call an instruction of an unrolled loop came from.

nvcc spells a chain of inlined calls out only once. Later copies give just the innermost step, which reads as the latest
call to that function even if the loop has several.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from cudadbg._analysis.dataflow import Code
from cudadbg._build.source import code_only
from cudadbg._ptx.model import Instruction, Location

# Every copy of a loop's body keeps these, in order.
_LANDMARKS = frozenset({"st", "atom", "red", "bar", "barrier", "mbarrier", "bra", "call", "shfl", "vote", "cp"})
_LOOP = re.compile(r"\s*(?:for|while|do)\b")
_STRUCTURE = re.compile(r"\b(?:for|while|do)\b|[(){};]")

Sources = tuple[tuple[int, str], ...]  # the user's files, by their numbers in the PTX


def inlining(location: Location | None) -> Iterator[Location]:
    """Innermost first."""
    while location:
        yield location
        location = location.inlined_at


def location_of(code: Code, instruction: Instruction, sources: Sources) -> Location | None:
    place = instruction.loc
    if not place or not place.inlined_at or not place.inlined_at.inlined_at:
        return place
    return _corrections(code, instruction.opcode, place[:3], sources).get(instruction, place)


@lru_cache(maxsize=256)
def _corrections(
    code: Code, opcode: str, position: tuple[int, int, int], sources: Sources
) -> dict[Instruction, Location | None]:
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
            if (
                repeats
                and between[start : start + period - 1] == between[start + period : start + 2 * period - 1]
                and not _is_in_later_loop(peers[start].loc, peers[firsts[count - 1]].loc, sources)
            ):
                found |= {peers[at]: peers[start + (at - start) % period].loc for at in range(start + period, end)}
                break
    return found


def _is_in_later_loop(first: Location | None, last: Location | None, sources: Sources) -> bool:
    """Whether the last call is in a loop that begins after the first. Once that is unrolled, only the source tells."""
    chains = (list(inlining(each))[::-1] for each in (first, last))
    earlier, later = next(((a, b) for a, b in zip(*chains, strict=False) if a[:3] != b[:3]), (None, None))
    if not earlier or not later:
        return False
    lines = code_only(dict(sources).get(later.file, "")).split("\n")[earlier.line : later.line]
    return bool(lines) and (bool(_LOOP.match(lines[-1])) or _ends_in_loop("\n".join(lines[:-1])))


def _ends_in_loop(code: str) -> bool:
    blocks, is_loop, parentheses = [], False, 0
    for token in _STRUCTURE.findall(code):
        if token in "()":
            parentheses = parentheses + 1 if token == "(" else max(parentheses - 1, 0)
        elif token == "{":
            blocks.append(is_loop)
            is_loop = False
        elif token == "}":
            del blocks[-1:]
        elif token != ";" or not parentheses:
            is_loop = token != ";"
    return is_loop or any(blocks)
