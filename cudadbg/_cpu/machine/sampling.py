"""Texture fetches and surface accesses. The object's handle is in `Machine.a`, and coordinates follow it."""

from __future__ import annotations

from cudadbg._cpu.dsl.language import as_single, below, floor, lanes, native, single_bits, truncate
from cudadbg._cpu.machine.memory import fail, locate, peek
from cudadbg._cpu.machine.numbers import HALF, Rounding, narrow, widen
from cudadbg._cpu.machine.records import AddressMode, Sampler, Space, Trouble, Warp

# A fetch's mode is the number of its axes, these flags, and the channel to gather << 8.
AXES = 3
WHOLE_COORDINATES = 8
GATHER = 16
WEIGHT_BITS = 8
ONE = 1 << WEIGHT_BITS
NORMALIZED_STEPS = 2.0**21
# A surface access's mode is its bytes << 8, and what it does out of range if not trap.
CLAMP = 1
ZERO = 2


@native
def find_sampler(warp: Warp, lane: int, site: int) -> Sampler:
    machine, handle = warp.machine, warp.machine.a[lane]
    if below(handle, machine.sampler_count) and machine.samplers[handle].texels:
        return machine.samplers[handle]
    fail(warp, 1 << lane, site, Trouble.BAD_TEXTURE)
    return Sampler(0)


@native
def fixed_point(sampler: Sampler, axis: int, bits: int, mode: int) -> int:
    """Where a coordinate lies, in fractions of a texel. A filter measures from the centre of the first."""
    if axis >= mode & AXES or mode & WHOLE_COORDINATES:
        return bits << 32 >> 32 << WEIGHT_BITS
    place = as_single(bits)
    place = min(max(place, -1e9), 1e9) if place == place else 0.0
    if sampler.normalized_coordinates:
        place = floor(place * NORMALIZED_STEPS) / NORMALIZED_STEPS * float(sampler.size[axis])
    if not sampler.linear_filter and not mode & GATHER:
        return truncate(floor(place)) << WEIGHT_BITS
    fixed = truncate(floor(place * float(ONE) + 0.5)) - ONE // 2
    if sampler.modes[axis] == AddressMode.CLAMP and not mode & GATHER:
        return min(max(fixed, 0), sampler.size[axis] - 1 << WEIGHT_BITS)
    return fixed


@native
def addressed(sampler: Sampler, axis: int, index: int, mode: int) -> int:
    """-1 for the border."""
    size, how = sampler.size[axis], sampler.modes[axis] if axis < mode & AXES else AddressMode.CLAMP
    if below(index, size):
        return index
    if sampler.is_buffer or how == AddressMode.BORDER:
        return -1
    if how == AddressMode.CLAMP:
        return 0 if index < 0 else size - 1
    index = (index % (2 * size) + 2 * size) % (2 * size)
    return index % size if how == AddressMode.WRAP else min(index, 2 * size - 1 - index)


@native
def texel_at(warp: Warp, lane: int, site: int, sampler: Sampler, x: int, y: int, z: int) -> int:
    size = sampler.channels * sampler.channel_bytes
    address = sampler.texels + (z * sampler.size[1] + y) * sampler.pitch + x * size
    return locate(warp, lane, site, address, size << 8 | Space.GLOBAL) if (x | y | z) >= 0 else 0


@native
def channel_value(sampler: Sampler, texel: int, channel: int) -> float:
    if not texel:
        return sampler.border[channel]
    size = sampler.channel_bytes
    bits = peek(texel + channel * size, size)
    if sampler.is_float:
        return as_single(bits) if size == 4 else widen(bits, HALF)
    number = float(bits << 64 - 8 * size >> 64 - 8 * size if sampler.is_signed else bits)
    return max(number / float((1 << 8 * size - sampler.is_signed) - 1), -1.0) if sampler.normalized_read else number


@native
def channel_bits(sampler: Sampler, value: float) -> int:
    return single_bits(value) if sampler.is_float or sampler.normalized_read else truncate(value)


@native
def share(weight: int, place: int, upper: int, tie_goes_up: int) -> int:
    part = weight * (place & ONE - 1) + ONE // 2 - 1 + tie_goes_up >> WEIGHT_BITS
    return part if upper else weight - part


@native
def corner_weight(x: int, y: int, z: int, corner: int) -> float:
    """The hardware splits the whole along z, x and y in turn, and rounds each time."""
    return float(share(share(share(ONE, z, corner & 4, 1), x, corner & 1, 1), y, corner & 2, corner & 1)) / float(ONE)


@native
def filtered(sampler: Sampler, value: float) -> float:
    """Small formats are filtered to 16 bits."""
    if sampler.normalized_read:
        steps = 32767.0 if sampler.is_signed else 65535.0
        return floor(value * steps + 0.5) / steps
    return widen(narrow(value, HALF | Rounding.RNA << 16), HALF) if sampler.channel_bytes == 2 else value


@native
def sample(warp: Warp, lane: int, site: int, sampler: Sampler, mode: int) -> None:
    """Leaves four values in `Machine.matrix`."""
    machine, sums = warp.machine, warp.machine.matrix
    if mode & AXES == 1 and not mode & WHOLE_COORDINATES:
        mode += 1  # it is a single row that is sampled at y = 0, so a filter takes in the border above it
    x, y = fixed_point(sampler, 0, machine.b[lane], mode), fixed_point(sampler, 1, machine.c[lane], mode)
    z = fixed_point(sampler, 2, machine.d[lane], mode)
    for channel in range(4):
        sums[channel] = -0.0 if channel < sampler.channels else 0.0
    for corner in range(1 << (mode & AXES) if sampler.linear_filter or mode & GATHER else 1):
        weight = corner_weight(x, y, z, corner)
        column = addressed(sampler, 0, (x >> WEIGHT_BITS) + (corner & 1), mode)
        row = addressed(sampler, 1, (y >> WEIGHT_BITS) + (corner >> 1 & 1), mode)
        layer = addressed(sampler, 2, (z >> WEIGHT_BITS) + (corner >> 2), mode)
        texel = texel_at(warp, lane, site, sampler, column, row, layer)
        if mode & GATHER:
            # Counter-clockwise, from the first texel of the second row.
            value = channel_value(sampler, texel, mode >> 8) if mode >> 8 < sampler.channels else 0.0
            sums[0x1023 >> 4 * corner & 3] = value
        elif weight != 0.0:
            for channel in range(sampler.channels):
                sums[channel] += weight * channel_value(sampler, texel, channel)


@native
def fetch_texels(warp: Warp, mask: int, site: int, mode: int) -> None:
    machine, sums = warp.machine, warp.machine.matrix
    for lane in lanes(mask & warp.enabled):
        sampler = find_sampler(warp, lane, site)
        if not sampler:
            return
        sample(warp, lane, site, sampler, mode)
        if sampler.linear_filter:
            for channel in range(4):
                sums[channel] = filtered(sampler, sums[channel])
        machine.a[lane], machine.b[lane] = channel_bits(sampler, sums[0]), channel_bits(sampler, sums[1])
        machine.c[lane], machine.d[lane] = channel_bits(sampler, sums[2]), channel_bits(sampler, sums[3])


@native
def locate_in_surface(warp: Warp, mask: int, site: int, mode: int) -> None:
    """Takes x in bytes. Gives an address in global memory, or 0 if the access is to be skipped."""
    machine, size = warp.machine, mode >> 8
    for lane in lanes(mask & warp.enabled):
        sampler = find_sampler(warp, lane, site)
        if not sampler:
            return
        x, y, z = machine.b[lane], machine.c[lane], machine.d[lane]
        width = sampler.size[0] * sampler.channels * sampler.channel_bytes
        near_x, near_y = min(max(x, 0), width - size), min(max(y, 0), sampler.size[1] - 1)
        near_z = min(max(z, 0), sampler.size[2] - 1)
        machine.a[lane] = sampler.texels + (near_z * sampler.size[1] + near_y) * sampler.pitch + near_x
        if (near_x != x or near_y != y or near_z != z) and not mode & CLAMP:
            machine.a[lane] = 0
            if not mode & ZERO:
                fail(warp, 1 << lane, site, Trouble.SURFACE_RANGE)
