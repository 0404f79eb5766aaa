"""Assembles the DWARF that -G PTX holds as `.b8` directives into bytes, for pyelftools."""

from __future__ import annotations

import inspect
import io
import re

from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo

_SECTION = re.compile(r"^\s*\.section\s+\.(debug_\w+)\s*\{([^}]*)\}", re.M)
_DATA = re.compile(r"^\s*\.b(8|16|32|64)\s+([^/\n]+)", re.M)
_FIRST_ADDRESS = 1 << 40
_SPACING = 1 << 20


class Sections:
    """PTX has names where an object file has addresses, so each label and symbol is given a made-up one."""

    def __init__(self, ptx: str) -> None:
        self._addresses: dict[str, int] = {}
        data = {name: self._assemble(body) for name, body in _SECTION.findall(ptx)}
        self._names = list(self._addresses)
        wanted = (each for each in inspect.signature(DWARFInfo).parameters if each.endswith("_sec"))
        sections = {each: _descriptor(each.removesuffix("_sec"), data) for each in wanted}
        self.dwarf = DWARFInfo(DwarfConfig(True, "x64", 8), **sections)

    def name_at(self, address: int) -> tuple[str, int] | None:
        """The label or symbol, and the offset from it."""
        index, offset = divmod(address - _FIRST_ADDRESS, _SPACING)
        return (self._names[index], offset) if 0 <= index < len(self._names) else None

    def _assemble(self, body: str) -> bytes:
        data = bytearray()
        for bits, values in _DATA.findall(body):
            size = int(bits) // 8
            for value in values.split(","):
                data += (self._value(value.strip()) % (1 << 8 * size)).to_bytes(size, "little")
        return bytes(data)

    def _value(self, text: str) -> int:
        if text[0] in "-0123456789":
            return int(text, 0)
        name, _, offset = text.partition("+")
        if name.startswith(".debug_"):
            return int(offset or 0)
        return self._addresses.setdefault(name, _FIRST_ADDRESS + _SPACING * len(self._addresses)) + int(offset or 0)


def _descriptor(name: str, data: dict[str, bytes]) -> DebugSectionDescriptor | None:
    if name not in data:
        return None
    return DebugSectionDescriptor(io.BytesIO(data[name]), f".{name}", 0, len(data[name]), 0)
