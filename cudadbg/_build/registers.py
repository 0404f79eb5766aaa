"""Limits the registers of probed kernels, so that as many blocks fit on the card as in the plain build."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from cudadbg._card import Card, blocks_per_sm

_MAX_REGISTERS = 255
GRANULE = 8  # registers a thread
_ENTRY = re.compile(r"\.entry\s+(?P<name>[\w$]+)\s*(?:\([^)]*\))?(?P<directives>[^{;]*)\{")
_LIMIT = re.compile(r"\.maxnreg\s+(\d+)")


class Usage(NamedTuple):
    registers: int
    static_shared: int
    barriers: int = 0


def read_usage(output: str, cubin: bytes) -> dict[str, Usage]:
    """Each kernel's resources, from what `ptxas -v` or `nvlink -v` printed and made."""
    usage, kernel = {}, None
    unprinted = {} if re.search(r"used \d+ barriers", output) else _barriers_in(cubin)
    for line in output.splitlines():
        if named := re.search(r"(?:Compiling entry function|Function properties for) '([^']+)'", line):
            kernel = named[1]
        elif kernel and (used := re.search(r"[Uu]sed (\d+) registers", line)):
            shared, barriers = re.search(r"(\d+) bytes smem", line), re.search(r"used (\d+) barriers", line)
            count = int(barriers[1]) if barriers else unprinted.get(kernel, 0)
            usage[kernel] = Usage(int(used[1]), int(shared[1]) if shared else 0, count)
            kernel = None
    return usage


def read_linked_usage(output: str, cubin: bytes, card: Card) -> dict[str, Usage]:
    """For sm_90 alone, nvlink counts the block's reserved shared memory as the kernel's own, if it uses any."""
    reserved = card.shared_reserved_per_block if card.capability == 90 else 0
    return {
        name: each._replace(static_shared=max(each.static_shared - reserved, 0))
        for name, each in read_usage(output, cubin).items()
    }


def _barriers_in(cubin: bytes) -> dict[str, int]:
    """The toolkits that do not print the count keep it in the flags of a function's section."""
    from cudadbg._build.elf import Elf  # so that a build can start while NumPy is still loading

    elf = Elf(cubin)
    sections = {elf.name(index): flags for index, flags in enumerate(elf.sections["flags"].tolist())}
    return {name[6:]: flags >> 20 & 31 for name, flags in sections.items() if name.startswith(".text.")}


def register_cap(plain: Usage, card: Card, block_warps: range = range(1, 33)) -> int:
    """The most registers with which as many blocks fit on an SM as with `plain`, for each of these block sizes."""

    def blocks(registers: int) -> list[int]:
        return [blocks_per_sm(card, 32 * warps, registers, plain.static_shared, plain.barriers) for warps in block_warps]

    least = GRANULE * max(1, math.ceil(plain.registers / GRANULE))
    wanted = blocks(least)
    return min(_MAX_REGISTERS, max(each for each in range(least, 257, GRANULE) if blocks(each) == wanted))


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
