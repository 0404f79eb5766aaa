"""The runtime's structs that are laid out alike in CUDA 12 and 13. Some leave out trailing fields."""

from __future__ import annotations

from ctypes import Structure, c_float, c_int, c_uint, c_uint64

Word = c_uint64  # a pointer, a handle or a size
Triple = c_uint * 3


class PitchedPointer(Structure):
    _fields_ = (("pointer", Word), ("pitch", Word), ("width", Word), ("height", Word))


class CopySide(Structure):
    _fields_ = (("array", Word), ("position", Word * 3), ("pitched", PitchedPointer))


class Copy3D(Structure):
    _fields_ = (("source", CopySide), ("target", CopySide), ("extent", Word * 3), ("kind", c_int))


class PointerAttributes(Structure):
    _fields_ = (("type", c_int), ("device", c_int), ("on_device", Word), ("on_host", Word))


class FunctionAttributes(Structure):
    _fields_ = (
        ("shared", Word),
        ("constant", Word),
        ("local", Word),
        ("max_threads", c_int),
        ("registers", c_int),
        ("ptx_version", c_int),
        ("binary_version", c_int),
        ("cache_mode", c_int),
        ("max_dynamic_shared", c_int),
        ("carveout", c_int),
        ("needs_cluster", c_int),
        ("cluster", c_int * 3),
        ("cluster_policy", c_int),
        ("large_clusters", c_int),
    )


class LaunchAttribute(Structure):
    _fields_ = (("id", c_int), ("padding", c_int), ("values", c_uint * 16))


class LaunchConfiguration(Structure):
    _fields_ = (
        ("grid", Triple),
        ("block", Triple),
        ("shared", Word),
        ("stream", Word),
        ("attributes", Word),
        ("attribute_count", c_uint),
    )


class KernelNode(Structure):
    _fields_ = (
        ("function", Word),
        ("grid", Triple),
        ("block", Triple),
        ("shared", c_uint),
        ("arguments", Word),
        ("extra", Word),
    )


class MemsetNode(Structure):
    _fields_ = (
        ("target", Word),
        ("pitch", Word),
        ("value", c_uint),
        ("element", c_uint),
        ("width", Word),
        ("height", Word),
    )


class HostNode(Structure):
    _fields_ = (("function", Word), ("data", Word))


class ChannelFormat(Structure):
    _fields_ = (("bits", c_int * 4), ("kind", c_int))


class Resource(Structure):
    """`sizes` is the byte count of linear memory, or the width, height and pitch of pitched memory."""

    _fields_ = (("type", c_int), ("pointer", Word), ("format", ChannelFormat), ("sizes", Word * 3))


class Sampling(Structure):
    _fields_ = (
        ("address_modes", c_int * 3),
        ("linear_filter", c_int),
        ("normalized_read", c_int),
        ("srgb", c_int),
        ("border", c_float * 4),
        ("normalized_coordinates", c_int),
    )
