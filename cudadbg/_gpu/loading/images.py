"""Reads what a program hands the driver, a fatbin, a cubin or PTX, and picks the code that the driver would run."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from cudadbg._card import Card

MAX_BYTES = 64 << 20  # of one cubin or text, unpacked

_WRAPPER, _FATBIN, _ELF = 0x466243B1, 0xBA55ED50, 0x464C457F
_PTX, _CUBIN = 1, 2
_LZ4, _ZSTD, _EXACT_ARCH, _FAMILY_ARCH = 0x2000, 0x8000, 0x100000, 0x200000
_ENTRY = struct.Struct("<H2xIQII4xIIIQ8xQ")
_PAGE = 4096


@dataclass(frozen=True)
class Image:
    cubin: bytes | None = None  # None if the driver would compile the PTX
    ptx: str | None = None  # what the cubin was made from, and never an older version
    options: str | None = None  # for ptxas


@dataclass(frozen=True)
class _Entry:
    kind: int
    arch: int
    flags: int
    at: int
    size: int
    unpacked_size: int
    is_named: bool  # as it is when built with line info
    options_at: int  # where an offset and a length are; 0 if it has none
    header_at: int

    @property
    def target(self) -> tuple[int, int]:
        return self.arch, self.flags & (_EXACT_ARCH | _FAMILY_ARCH)

    def runs_on(self, capability: int) -> bool:
        if self.flags & _EXACT_ARCH:
            return self.arch == capability
        is_bound = self.kind == _CUBIN or self.flags & _FAMILY_ARCH
        return self.arch <= capability and (not is_bound or self.arch // 10 == capability // 10)


def read_image(file: int, at: int, card: Card, *, needs_lines: bool) -> Image | None:
    """From a file or a process's memory. None if it is plain, without unpacking it, that nothing can be probed."""
    magic, _, inner = struct.unpack("<IIQ", os.pread(file, 16, at))
    if magic == _WRAPPER:
        return read_image(file, inner, card, needs_lines=needs_lines)
    if magic == _ELF:
        return Image(os.pread(file, size, at)) if (size := _elf_size(file, at)) <= MAX_BYTES else None
    if magic != _FATBIN:
        return Image(ptx=text) if ".target" in (text := _text(file, at)) else None
    usable = sorted(
        (each for each in _entries(file, at) if each.kind in (_PTX, _CUBIN) and each.runs_on(card.capability)),
        key=lambda each: (each.kind == _CUBIN, each.target),
    )
    if not usable or max(usable[-1].size, usable[-1].unpacked_size) > MAX_BYTES:
        return None
    best = usable[-1]
    ptx = next((each for each in usable if each.kind == _PTX and each.target == best.target), None)
    if not best.is_named and (needs_lines or not ptx):
        return None
    cubin = _unpacked(file, best) if best.kind == _CUBIN else None
    if not ptx or ptx.unpacked_size > MAX_BYTES:
        return Image(cubin)
    return Image(cubin, _unpacked(file, ptx).partition(b"\0")[0].decode(errors="replace"), _options(file, ptx))


def _entries(file: int, start: int) -> Iterator[_Entry]:
    header, total = struct.unpack("<6xHQ", os.pread(file, 16, start))
    at = start + header
    while at < start + header + total:
        kind, own, size, packed, options, arch, _, name, flags, whole = _ENTRY.unpack(os.pread(file, _ENTRY.size, at))
        if own < _ENTRY.size:
            raise ValueError("the fatbin is damaged")
        yield _Entry(kind, arch, flags, at + own, packed or size, whole, name > 0, options, at)
        at += own + size


def _unpacked(file: int, entry: _Entry) -> bytes:
    data = os.pread(file, entry.size, entry.at)
    if entry.flags & _ZSTD:
        import zstandard

        return zstandard.decompress(data, entry.unpacked_size)
    if entry.flags & _LZ4:
        import lz4.block

        return bytes(lz4.block.decompress(data, entry.unpacked_size))
    return data


def _options(file: int, entry: _Entry) -> str:
    if not entry.options_at:
        return ""
    offset, size = struct.unpack("<II", os.pread(file, 8, entry.header_at + entry.options_at))
    return os.pread(file, min(size, _PAGE), entry.header_at + offset).decode(errors="replace")


def _elf_size(file: int, at: int) -> int:
    programs, sections, program_size, program_count, size, count = struct.unpack(
        "<32xQQ6xHHHH2x", os.pread(file, 64, at)
    )
    table = os.pread(file, size * count, at + sections)
    ends = (offset + length for kind, offset, length in struct.iter_unpack("<4xI16xQQ24x", table) if kind in (1, 2, 3))
    return int(max(programs + program_size * program_count, sections + size * count, *ends))


def _text(file: int, at: int) -> str:
    text = bytearray()
    while len(text) <= MAX_BYTES:
        page = os.pread(file, _PAGE - (at + len(text)) % _PAGE, at + len(text))  # the next one may not be mapped
        text += page.partition(b"\0")[0]
        if not page or b"\0" in page:
            return text.decode(errors="replace")
    return ""
