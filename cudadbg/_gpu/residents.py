"""Reads where every resident thread is from a core dump."""

from __future__ import annotations

import functools
import math
import struct
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cudadbg._gpu.coredump import CALLS, LANES, REGISTERS, Dump
from cudadbg._report.ranges import linear
from cudadbg._symbols import sass
from cudadbg._target.dumps import DumpedLaunch, Spot
from cudadbg._target.worker import Dim3, Frames


def read_residents(path: Path, adopt: Callable[[Frames], Frames]) -> list[DumpedLaunch]:
    try:
        return _Reader(Dump.at(path), adopt).launches()
    except (OSError, ValueError, LookupError, struct.error):
        return []


class _Reader:
    def __init__(self, dump: Dump, adopt: Callable[[Frames], Frames]) -> None:
        self._dump, self._elf, self._adopt = dump, dump.elf, functools.cache(adopt)
        self._disassemble = functools.cache(lambda code: sass.disassemble(code, dump.capability))
        calls = self._elf.of_type(CALLS)
        self._calls = dict(zip(self._elf.sections[["link", "info"]][calls].tolist(), calls, strict=True))

    def launches(self) -> list[DumpedLaunch]:
        warps, multiprocessors = defaultdict(list), set()
        for section in self._elf.of_type(LANES):
            table, block = self._dump.block_of(section)
            warps[int(block["grid"])].append((section, block["index"].tolist()))
            multiprocessors.add(table)
        found = (self._launch(grid, own, len(multiprocessors)) for grid, own in warps.items())
        return [each for each in found if each]

    def _launch(self, grid: int, warps: list[tuple[int, Dim3]], multiprocessors: int) -> DumpedLaunch | None:
        if not (launch := self._dump.launch_of(grid)):
            return None
        blocks = sorted({linear(index, launch.grid) for _, index in warps})
        rows = {block: row for row, block in enumerate(blocks)}
        at = np.full((len(blocks), math.prod(launch.block)), -1, np.int32)
        spots: dict[Spot, int] = {}
        known: dict[tuple[int, bytes], int] = {}
        for section, block in warps:
            row = at[rows[linear(block, launch.grid)]]
            lanes = self._dump.lanes(section)
            for lane, (pc, index) in enumerate(zip(lanes["pc"].tolist(), lanes["index"].tolist(), strict=True)):
                calls = self._calls.get((section, lane))
                if (key := (pc, self._elf.contents(calls).tobytes() if calls else b"")) not in known:
                    known[key] = spots.setdefault(self._spot(pc, section, lane), len(spots))
                row[linear(index, launch.block)] = known[key]
        return DumpedLaunch(launch, list(spots), np.array(blocks, np.int64), at, multiprocessors)

    def _spot(self, pc: int, section: int, lane: int) -> Spot:
        if not (cubin := self._dump.cubin_at(pc)):
            return Spot("running", "unknown code", pc, ())
        start, code = cubin.code_around(pc)
        listing = self._disassemble(code)
        doing, offset, exact, operand = sass.read_place(listing, pc - start)
        frames = cubin.frames_at(start + offset) + self._dump.callers(section, lane)
        word = None
        if operand and (registers := self._elf.of_type(REGISTERS, section, lane)):
            (base,) = struct.unpack_from("<Q", self._elf.contents(registers[0]).data, 4 * operand[0])
            word = base + operand[1], operand[2]
        return Spot(doing, cubin.functions_at(pc)[-1], offset, self._adopt(frames), exact, listing.get(offset), word)
