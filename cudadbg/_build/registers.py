"""Limits the registers of probed kernels, so that as many blocks fit on the card as in the plain build."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from cudadbg._card import Card, blocks_per_sm

_MAX_REGISTERS = 255
_GRANULE = 8  # registers a thread
_ENTRY = re.compile(r"\.entry\s+(?P<name>[\w$]+)\s*(?:\([^)]*\))?(?P<directives>[^{;]*)\{")
_LIMIT = re.compile(r"\.maxnreg\s+(\d+)")


class Usage(NamedTuple):
    registers: int
    static_shared: int


def read_usage(output: str) -> dict[str, Usage]:
    """Each kernel's resources, from what `ptxas -v` or `nvlink -v` printed."""
    usage, kernel = {}, None
    for line in output.splitlines():
        if named := re.search(r"(?:Compiling entry function|Function properties for) '([^']+)'", line):
            kernel = named[1]
        elif kernel and (used := re.search(r"[Uu]sed (\d+) registers", line)):
            shared = re.search(r"(\d+) bytes smem", line)
            usage[kernel] = Usage(int(used[1]), int(shared[1]) if shared else 0)
            kernel = None
    return usage


def register_cap(plain: Usage, card: Card, block_warps: range = range(1, 33)) -> int:
    """The most registers with which as many blocks fit on an SM as with `plain`, for each of these block sizes."""

    def blocks(registers: int) -> list[int]:
        return [blocks_per_sm(card, 32 * warps, registers, plain.static_shared) for warps in block_warps]

    least = _GRANULE * max(1, math.ceil(plain.registers / _GRANULE))
    wanted = blocks(least)
    return min(_MAX_REGISTERS, max(each for each in range(least, 257, _GRANULE) if blocks(each) == wanted))


def cap_registers(ptx: str, plain: Mapping[str, Usage], card: Card) -> str:
    """Adds `.maxnreg` to the kernels in `plain`."""

    def capped(entry: re.Match[str]) -> str:
        name, directives = entry["name"], entry["directives"]
        if name not in plain:
            return entry[0]
        cap = register_cap(plain[name], card, _block_warps(directives))
        end = ptx.find(".entry", entry.end())
        if "setmaxnreg" in ptx[entry.end() : end if end >= 0 else None]:
            cap = plain[name].registers  # its warps trade registers, and count on the number that they start with
        cap = min([cap, *map(int, _LIMIT.findall(directives))])
        return f"{ptx[entry.start() : entry.start('directives')]}{_LIMIT.sub('', directives)} .maxnreg {cap} {{"

    return _ENTRY.sub(capped, ptx)


def _block_warps(directives: str) -> range:
    bound = re.search(r"\.(maxntid|reqntid)\s+(\d+(?:\s*,\s*\d+)*)", directives)
    if not bound:
        return range(1, 33)
    warps = min(32, math.ceil(math.prod(map(int, bound[2].split(","))) / 32))
    return range(warps if bound[1] == "reqntid" else 1, warps + 1)
