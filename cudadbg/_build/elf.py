"""The sections of a 64-bit ELF file, as one array: a GPU core dump has several for each thread, up to a million."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SECTION = np.dtype(
    [
        *(("name", "u4"), ("type", "u4"), ("flags", "u8"), ("address", "u8"), ("offset", "u8"), ("size", "u8")),
        *(("link", "u4"), ("info", "u4"), ("alignment", "u8"), ("entry_size", "u8")),
    ]
)
_IN_FIRST_SECTION = 0xFFFF


class Elf:
    """A damaged file raises ValueError, IndexError or struct.error, here or later."""

    def __init__(self, content: NDArray[np.uint8] | bytes) -> None:
        self._data = data = np.frombuffer(content, np.uint8)
        at, count, names = struct.unpack_from("<40xQ12xHH", data.data)
        if data[:4].tobytes() != b"\x7fELF" or not at:
            raise ValueError("not a complete ELF file")
        first = np.frombuffer(data, _SECTION, 1, at)[0]
        self.sections: NDArray[Any] = np.frombuffer(data, _SECTION, count or int(first["size"]), at)
        self._names = int(first["link"]) if names == _IN_FIRST_SECTION else names

    def of_type(self, kind: int, link: int | None = None, info: int | None = None) -> list[int]:
        chosen = np.flatnonzero(self.sections["type"] == kind)
        for field, value in (("link", link), ("info", info)):
            if value is not None:
                chosen = chosen[self.sections[field][chosen] == value]
        return list(chosen.tolist())

    def named(self, name: str) -> int | None:
        return next((index for index in range(len(self.sections)) if self.name(index) == name), None)

    def name(self, section: int) -> str:
        return self.string(self._names, int(self.sections["name"][section]))

    def contents(self, section: int) -> NDArray[np.uint8]:
        at, size = int(self.sections["offset"][section]), int(self.sections["size"][section])
        return self._data[at : at + size]

    def string(self, section: int, offset: int) -> str:
        return self.contents(section)[offset : offset + 4096].tobytes().partition(b"\0")[0].decode(errors="replace")

    def rows(self, section: int, fields: dict[str, tuple[Any, int]]) -> NDArray[Any]:
        """`fields` has each one's type and offset. One that this version of the table lacks is left out."""
        size = int(self.sections["entry_size"][section])
        kept = {name: (kind, at) for name, (kind, at) in fields.items() if at + np.dtype(kind).itemsize <= size}
        layout: Any = {
            "names": list(kept),
            "formats": [kind for kind, _ in kept.values()],
            "offsets": [at for _, at in kept.values()],
            "itemsize": size,
        }
        return np.frombuffer(self.contents(section), np.dtype(layout))
