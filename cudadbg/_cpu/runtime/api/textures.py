"""CUDA arrays, copies that may involve one, and texture and surface objects."""

from __future__ import annotations

import ctypes
import dataclasses
from dataclasses import dataclass

from cudadbg._cpu.codes import Code
from cudadbg._cpu.executor import Texture
from cudadbg._cpu.runtime.api import structs
from cudadbg._cpu.runtime.api.allocation import allocate
from cudadbg._cpu.runtime.api.copies import Copy, Extent, Place, linear_copy, submit
from cudadbg._cpu.runtime.api.registry import implements, put, put_int, require, struct_at
from cudadbg._cpu.runtime.context import Call, Refusal
from cudadbg._cpu.runtime.device import Operation

_ARRAY, _MIPMAPPED, _LINEAR, _PITCHED = range(4)
_LAYERED, _CUBEMAP = 1, 4
_KINDS = ("signed", "unsigned", "float")
_ADDRESS_MODES = ("wrap", "clamp", "mirror", "border")


@dataclass
class Array:
    """Its texels are packed in device memory."""

    texels: Texture
    format: bytes
    flags: int

    @property
    def element(self) -> int:
        return self.texels.channels * self.texels.channel_bits // 8

    @property
    def extent(self) -> Extent:
        return self.texels.width * self.element, self.texels.height or 1, self.texels.depth or 1

    def place(self, corner: Extent, extent: Extent) -> Place:
        inside = all(start + size <= limit for start, size, limit in zip(corner, extent, self.extent, strict=True))
        require(inside, "the copy does not fit in the array")
        pitch, rows, _ = self.extent
        return Place(self.texels.address + corner[0] + (corner[1] + corner[2] * rows) * pitch, pitch, pitch * rows)


def _texels(
    channels: structs.ChannelFormat, address: int = 0, width: int = 0, height: int = 0, depth: int = 0
) -> Texture:
    if channels.kind > len(_KINDS):
        raise Refusal("textures in compressed, planar or normalised formats")
    bits = channels.bits[0]
    count = sum(map(bool, channels.bits))
    valid = bits in (8, 16, 32) and count != 3 and list(channels.bits[:count]) == [bits] * count
    require(valid and 0 <= channels.kind < len(_KINDS), None, Code.InvalidChannelDescriptor)
    return Texture(address, width, height, depth, channels=count, channel_bits=bits, kind=_KINDS[channels.kind])


@implements("cudaMalloc3DArray")
def malloc_3d_array(call: Call, result: int, channels: int, width: int, height: int, depth: int, flags: int) -> None:
    if flags & _CUBEMAP:
        raise Refusal("cubemap textures")
    require(width and (height or not depth or flags & _LAYERED), "a size is zero")
    described = struct_at(channels, structs.ChannelFormat)
    array = Array(_texels(described, 0, width, height, depth), bytes(described), flags)
    address = allocate(call, array.extent[0] * array.extent[1] * array.extent[2])
    array.texels = dataclasses.replace(array.texels, address=address)
    put(result, call.context.keep(array))


@implements("cudaMallocArray")
def malloc_array(call: Call, result: int, channels: int, width: int, height: int, flags: int) -> None:
    malloc_3d_array(call, result, channels, width, height, 0, flags)


@implements("cudaFreeArray")
def free_array(call: Call, handle: int) -> None:
    if handle:
        call.wait_for_device()
        call.context.memory.free(call.context.find(handle, Array).texels.address)
        call.context.drop(handle)


@implements("cudaGetChannelDesc")
def channel_description(call: Call, result: int, handle: int) -> None:
    described = call.context.find(handle, Array).format
    ctypes.memmove(ctypes.addressof(struct_at(result, structs.ChannelFormat)), described, len(described))


@implements("cudaArrayGetInfo")
def array_info(call: Call, channels: int, extent: int, flags: int, handle: int) -> None:
    array = call.context.find(handle, Array)
    if channels:
        channel_description(call, channels, handle)
    if extent:
        (structs.Word * 3).from_address(extent)[:] = [array.texels.width, array.texels.height, array.texels.depth]
    if flags:
        put_int(flags, array.flags)


@implements("cudaMemcpy2DToArray", "cudaMemcpy2DToArrayAsync")
def to_array_2d(
    call: Call,
    array: int,
    x: int,
    y: int,
    source: int,
    pitch: int,
    width: int,
    height: int,
    kind: int,
    stream: int | None = None,
) -> None:
    target = call.context.find(array, Array).place((x, y, 0), (width, height, 1))
    submit(call, Copy(call, target, Place(source, pitch), (width, height, 1), kind), stream)


@implements("cudaMemcpy2DFromArray", "cudaMemcpy2DFromArrayAsync")
def from_array_2d(
    call: Call,
    target: int,
    pitch: int,
    array: int,
    x: int,
    y: int,
    width: int,
    height: int,
    kind: int,
    stream: int | None = None,
) -> None:
    source = call.context.find(array, Array).place((x, y, 0), (width, height, 1))
    submit(call, Copy(call, Place(target, pitch), source, (width, height, 1), kind), stream)


@implements("cudaMemcpyToArray", "cudaMemcpyToArrayAsync")
def to_array(
    call: Call, array: int, x: int, y: int, source: int, size: int, kind: int, stream: int | None = None
) -> None:
    target = call.context.find(array, Array).place((x, y, 0), (0, 0, 0))
    submit(call, linear_copy(call, target.address, source, size, kind), stream)


@implements("cudaMemcpyFromArray", "cudaMemcpyFromArrayAsync")
def from_array(
    call: Call, target: int, array: int, x: int, y: int, size: int, kind: int, stream: int | None = None
) -> None:
    source = call.context.find(array, Array).place((x, y, 0), (0, 0, 0))
    submit(call, linear_copy(call, target, source.address, size, kind), stream)


def copy_3d(call: Call, parameters: int) -> Copy:
    asked = struct_at(parameters, structs.Copy3D)
    sides = (asked.target, asked.source)
    require(
        all(bool(side.array) != bool(side.pitched.pointer) for side in sides), "each side needs an array or a pointer"
    )
    arrays = [call.context.find(side.array, Array) if side.array else None for side in sides]
    # Widths are in elements if an array takes part, and otherwise in bytes.
    element = next((array.element for array in arrays if array), 1)
    extent = (asked.extent[0] * element, asked.extent[1], asked.extent[2])
    places = []
    for side, array in zip(sides, arrays, strict=True):
        x, y, z = side.position
        pitch, plane = side.pitched.pitch, side.pitched.pitch * side.pitched.height
        linear = Place(side.pitched.pointer + x + y * pitch + z * plane, pitch, plane)
        places.append(array.place((x * element, y, z), extent) if array else linear)
    return Copy(call, places[0], places[1], extent, asked.kind)


@implements("cudaMemcpy3D", "cudaMemcpy3DAsync")
def memcpy_3d(call: Call, parameters: int, stream: int | None = None) -> None:
    submit(call, copy_3d(call, parameters), stream)


def _resource(call: Call, address: int) -> Texture:
    resource = struct_at(address, structs.Resource)
    if resource.type == _ARRAY:
        return call.context.find(resource.pointer, Array).texels
    if resource.type == _MIPMAPPED:
        raise Refusal("mipmapped textures")
    require(resource.type in (_LINEAR, _PITCHED), "unknown resource type")
    require(call.context.executor.find(resource.pointer), "the texels are not in device memory")
    texels = _texels(resource.format, resource.pointer)
    if resource.type == _LINEAR:
        width = resource.sizes[0] * 8 // (texels.channels * texels.channel_bits)
        return dataclasses.replace(texels, width=width, buffer=True)
    width, height, pitch = resource.sizes
    require(pitch % 32 == 0, "the pitch is not a multiple of 32 bytes")
    return dataclasses.replace(texels, width=width, height=height, pitch=pitch)


@implements("cudaCreateTextureObject")
def create_texture(call: Call, result: int, resource: int, sampling: int, view: int) -> None:
    texels, how = _resource(call, resource), struct_at(sampling, structs.Sampling)
    if view or how.srgb:
        raise Refusal("texture views and sRGB textures")
    require(all(0 <= mode < len(_ADDRESS_MODES) for mode in how.address_modes), "unknown address mode")
    if texels.kind != "float":
        require(not how.normalized_read or texels.channel_bits < 32, None, Code.InvalidNormSetting)
        require(how.normalized_read or not how.linear_filter, "integers cannot be filtered", Code.InvalidFilterSetting)
    texture = dataclasses.replace(
        texels,
        address_modes=tuple(_ADDRESS_MODES[mode] for mode in how.address_modes),
        linear_filter=bool(how.linear_filter),
        normalized_coordinates=bool(how.normalized_coordinates),
        normalized_read=bool(how.normalized_read),
        border=tuple(how.border),
    )
    _create(call, result, texture)


@implements("cudaCreateSurfaceObject")
def create_surface(call: Call, result: int, resource: int) -> None:
    require(struct_at(resource, structs.Resource).type == _ARRAY, "a surface needs an array")
    _create(call, result, _resource(call, resource))


def _create(call: Call, result: int, texture: Texture) -> None:
    put(result, handle := call.context.executor.create_texture(texture))
    call.context.textures.add(handle)


@implements("cudaDestroyTextureObject", "cudaDestroySurfaceObject")
def destroy_texture(call: Call, handle: int) -> None:
    context = call.context
    if handle in context.textures:
        context.textures.remove(handle)
        # Programs often destroy a texture right after the launch that reads it, which a GPU tolerates.
        forget = Operation("marker", call.name, lambda: context.executor.destroy_texture(handle))
        context.device.submit(forget, 0, list(context.device.pending.values()))
