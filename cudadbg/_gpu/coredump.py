"""Reads the driver's core dump, whose format is in NVIDIA's cudacoredump.h, and where a kernel died in it."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudadbg._build.elf import Elf
from cudadbg._symbols.cubin import Cubin
from cudadbg._target.worker import Dim3, Frames, Launch

REGISTERS, _IMAGE, CALLS, _DEVICES, _SMS, _GRIDS, LANES = (0x80000000 + number for number in (5, 7, 8, 9, 11, 12, 15))
_ASSERT = 12  # the exception that stops its thread on the spot
_DIM3 = ("u4", 3)
_DEVICE = {"major": ("u4", 56), "minor": ("u4", 60)}
_SM = {"exception": ("u4", 8), "has_pc": ("u4", 12), "pc": ("u8", 16)}
_GRID = {"id": ("u8", 0), "entry": ("u8", 24), "grid": (_DIM3, 72), "block": (_DIM3, 84)}
_BLOCK = {"grid": ("u8", 0), "index": (_DIM3, 8)}
_WARP = {"pc": ("u8", 0), "active": ("u4", 16), "trapped": ("u4", 20), "has_pc": ("u4", 24)}
_LANE = {"pc": ("u8", 0), "number": ("u4", 16), "index": (_DIM3, 20), "exception": ("u4", 32)}
_CALL = {"returns_to": ("u8", 8), "level": ("u4", 16)}


@dataclass(frozen=True)
class Death:
    exception: int  # a CUDBGException_t
    frames: Frames
    exact: bool
    kernel: str | None = None
    launch: Launch | None = None
    block: Dim3 | None = None
    thread: Dim3 | None = None


def read_core_dump(path: Path) -> Death | None:
    """None if the dump is missing, unfinished or shows no fault."""
    try:
        dump = Dump.at(path)
        return dump.of_a_warp() or dump.of_an_sm()
    except (OSError, ValueError, LookupError, struct.error):
        return None


def is_complete(path: Path) -> bool:
    """A large one appears before its table of sections, which is written last."""
    try:
        return bool(Elf(np.memmap(path, np.uint8, "r")).sections[-1]["type"])
    except (OSError, ValueError, struct.error):
        return False


class Dump:
    def __init__(self, elf: Elf) -> None:
        self.elf = elf
        self._cubins = [Cubin(elf.contents(section)) for section in elf.of_type(_IMAGE)]
        self._grids = [grid for section in elf.of_type(_GRIDS) for grid in elf.rows(section, _GRID)]

    @classmethod
    def at(cls, path: Path) -> Dump:
        return cls(Elf(np.memmap(path, np.uint8, "r")))

    @property
    def capability(self) -> int:
        device = self.elf.rows(self.elf.of_type(_DEVICES)[0], _DEVICE)[0]
        return int(10 * device["major"] + device["minor"])

    def lanes(self, section: int) -> NDArray[Any]:
        return self.elf.rows(section, _LANE)

    def block_of(self, lanes: int) -> tuple[int, np.void]:
        """With the table of its multiprocessor's blocks."""
        return self._parent(int(self.elf.sections["link"][lanes]), _BLOCK)

    def launch_of(self, grid: int) -> Launch | None:
        grids = [each for each in self._grids if each["id"] == grid]
        if len(grids) != 1 or not (functions := self._functions_at(int(grids[0]["entry"]))):
            return None
        return Launch(functions[-1], tuple(grids[0]["grid"].tolist()), tuple(grids[0]["block"].tolist()))

    def cubin_at(self, address: int) -> Cubin | None:
        return next((cubin for cubin in self._cubins if cubin.functions_at(address)), None)

    def of_a_warp(self) -> Death | None:
        """The faulting warp that comes first in its grid, preferring one whose instruction is known."""
        elf, found = self.elf, []
        for section in elf.of_type(LANES):
            lanes = elf.rows(section, _LANE)
            warps, warp = self._parent(section, _WARP)
            guilty = lanes["exception"] != 0
            if not guilty.any() and (warp["has_pc"] or warp["trapped"]):
                guilty = (warp["active"] >> lanes["number"] & 1) != 0
            if guilty.any():
                block = self._parent(warps, _BLOCK)[1]
                order = not warp["has_pc"], block["index"][::-1].tolist(), lanes[guilty][0]["index"][::-1].tolist()
                found.append((order, section, guilty, warp, block))
        if not found:
            return None
        _, section, guilty, warp, block = min(found, key=lambda each: each[0])
        index = int(guilty.argmax())
        lane, callers = elf.rows(section, _LANE)[index], self.callers(section, index)
        pc = int(warp["pc"] if warp["has_pc"] else lane["pc"])
        if warp["trapped"] and not warp["has_pc"] and not lane["exception"]:
            pc -= 1  # it stops just past the trap
        # The thread runs on for a moment after a bad access, and may have left the function.
        if self._functions_at(pc) != self._functions_at(int(lane["pc"])):
            callers = ()
        own = self._frames_at(pc)
        launch = self.launch_of(int(block["grid"]))
        return Death(
            int(lane["exception"]),
            own + callers,
            bool(own + callers) and bool(warp["has_pc"] or warp["trapped"] or lane["exception"] == _ASSERT),
            launch.kernel if launch else None,
            launch,
            tuple(block["index"].tolist()),
            # The hardware blames a whole warp.
            tuple(lane["index"].tolist()) if guilty.sum() == 1 else None,
        )

    def of_an_sm(self) -> Death | None:
        """For a warp that exited before its fault was noticed. Older drivers do not tell of it."""
        for section in self.elf.of_type(_SMS):
            sms = self.elf.rows(section, _SM)
            if "pc" in (sms.dtype.names or ()) and len(faulted := sms[sms["exception"] != 0]):
                sm = faulted[faulted["has_pc"].argmax()]
                pc = int(sm["pc"]) if sm["has_pc"] else 0
                frames, functions = self._frames_at(pc), self._functions_at(pc)
                return Death(int(sm["exception"]), frames, bool(frames), functions[-1] if functions else None)
        return None

    def _parent(self, section: int, fields: dict[str, Any]) -> tuple[int, np.void]:
        table, row = int(self.elf.sections["link"][section]), int(self.elf.sections["info"][section])
        return table, self.elf.rows(table, fields)[row]

    def callers(self, lanes: int, lane: int) -> Frames:
        calls = [call for table in self.elf.of_type(CALLS, lanes, lane) for call in self.elf.rows(table, _CALL)]
        returns = [int(call["returns_to"]) for call in sorted(calls, key=lambda call: int(call["level"]))]
        return tuple(frame for address in returns if address for frame in self._frames_at(address - 1))

    def _functions_at(self, address: int) -> list[str]:
        return cubin.functions_at(address) if (cubin := self.cubin_at(address)) else []

    def _frames_at(self, address: int) -> Frames:
        return cubin.frames_at(address) if (cubin := self.cubin_at(address)) else ()
