"""Texture and surface objects."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass

from cudadbg._cpu.dsl.language import size_of
from cudadbg._cpu.executor.address_space import Pages
from cudadbg._cpu.machine.records import AddressMode, Machine, Sampler, Samplers
from cudadbg._errors import UnsupportedError

_MOST = 1 << 20


@dataclass(frozen=True)
class Texture:
    address: int
    width: int
    height: int = 0
    depth: int = 0  # or the number of layers
    pitch: int = 0  # 0 if the rows are packed
    channels: int = 1
    channel_bits: int = 32
    kind: str = "float"  # or "signed", "unsigned"
    buffer: bool = False  # linear memory, in which a fetch out of range gives zero
    address_modes: tuple[str, ...] = ("clamp", "clamp", "clamp")
    linear_filter: bool = False
    normalized_coordinates: bool = False
    normalized_read: bool = False
    border: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)


class Textures:
    def __init__(self, machine: Machine) -> None:
        self._machine, self._pages = machine, Pages(_MOST * size_of(Sampler))
        machine.samplers, machine.sampler_count = Samplers(self._pages.address), 1  # no handle is 0
        self._spare: list[int] = []

    def create(self, texture: Texture, handle: int | None = None) -> int:
        machine = self._machine
        if handle:
            self._spare.append(handle)
            machine.sampler_count = max(machine.sampler_count, handle + 1)
        elif machine.sampler_count < _MOST:
            self._spare.append(machine.sampler_count)
            machine.sampler_count += 1
        if not self._spare:
            raise UnsupportedError(f"The CPU back end cannot hold more than {_MOST:,} texture objects.")
        handle = self._spare.pop()
        sampler = machine.samplers[handle]
        sampler.texels, sampler.channels, sampler.channel_bytes = (
            texture.address,
            texture.channels,
            texture.channel_bits // 8,
        )
        sampler.pitch = texture.pitch or texture.width * sampler.channels * sampler.channel_bytes
        sampler.is_float, sampler.is_signed = texture.kind == "float", texture.kind == "signed"
        sampler.is_buffer, sampler.linear_filter = texture.buffer, texture.linear_filter
        sampler.normalized_coordinates, sampler.normalized_read = (
            texture.normalized_coordinates,
            texture.normalized_read,
        )
        for axis, size in enumerate((texture.width, texture.height, texture.depth)):
            mode = AddressMode[texture.address_modes[axis].upper()]
            repeats = mode in (AddressMode.WRAP, AddressMode.MIRROR)
            sampler.size[axis] = max(size, 1)
            sampler.modes[axis] = AddressMode.CLAMP if repeats and not texture.normalized_coordinates else mode
        for channel, value in enumerate(texture.border):
            sampler.border[channel] = value
        return handle

    def destroy(self, handle: int) -> None:
        ctypes.memset(self._machine.samplers[handle].address, 0, size_of(Sampler))
        self._spare.append(handle)
