"""Texture and surface objects."""

import math
import struct
from itertools import product

from .case import Case
from .values import numbers

_SIZES = {"1d": {"width": 10}, "2d": {"width": 10, "height": 6}, "3d": {"width": 5, "height": 4, "depth": 3}}
_SIZES["a2d"] = _SIZES["3d"] | {"layered": True}
_COORDINATES = {"1d": "{a0}", "2d": "{a0, a1}", "3d": "{a0, a1, a2, a2}", "a2d": "{r0, a0, a1, a1}"}
_WHOLE_TEXELS = struct.pack("<256f", *(index * 37 % 101 for index in range(256)))
_EDGES = [0.0, -0.0, 0.5, 1.0, -1.0, 0.25, 0.999, 2.0, 10.0, 1e9, -1e9, math.inf, math.nan, 0.1, 0.3, 0.7]


def _places(low, high, edges=()):
    columns = [list(struct.unpack("<64I", numbers("f", 64, low, high, seed))) for seed in range(3)]
    columns[0][: len(edges)] = struct.unpack(f"<{len(edges)}I", struct.pack(f"<{len(edges)}f", *edges))
    return columns


def _fetch(name, shape, result, given, data, error=0, **texture):
    code = f"and.b32 r0, t, 3; tex.{shape}.v4.{result}.f32 {{d0, d1, d2, d3}}, [texture, {_COORDINATES[shape]}];"
    options = {"given": given, "data": data, "absolute": error, "texture": _SIZES[shape] | texture}
    return Case(f"{shape} {name}", code, f"{result} " * 4, "f32 f32 f32", **options)


def textures():
    modes = [
        ("clamp", False),
        ("border", False),
        ("wrap", False),
        *product(("wrap", "mirror", "clamp", "border"), [True]),
    ]
    for shape, (mode, normalized), linear in product(_SIZES, modes, (False, True)):
        how = {"address_modes": (mode,) * 3, "normalized_coordinates": normalized, "linear_filter": linear}
        given = _places(-1.5, 2.5, _EDGES) if normalized else _places(-2, 11, _EDGES)
        name = f"{mode}{' normalized' * normalized}{' linear' * linear}"
        yield _fetch(name, shape, "f32", given, _WHOLE_TEXELS, border=(7.0, 0.0, 0.0, 0.0), **how)
    inside, random_bytes = _places(0, 5), numbers("B", 1024, 0, 256)
    for shape in ("1d", "2d", "3d"):
        yield _fetch("fractions", shape, "f32", inside, numbers("f", 256, -9, 9), 2**-23, linear_filter=True)
    for kind, bits, channels in [("unsigned", 8, 4), ("signed", 8, 1), ("unsigned", 16, 2), ("signed", 16, 1)]:
        form = {"kind": kind, "channel_bits": bits, "channels": channels}
        yield _fetch(f"{kind} {bits}", "2d", f"{kind[0]}32", inside, random_bytes, **form)
        for linear in (False, True):
            name = f"{kind} {bits} as a float{' linear' * linear}"
            yield _fetch(
                name,
                "2d",
                "f32",
                inside,
                random_bytes,
                linear * 2**-13,
                normalized_read=True,
                linear_filter=linear,
                **form,
            )
    for linear in (False, True):
        halves = numbers("e", 256, -9, 9)
        yield _fetch(
            f"halves {linear}",
            "2d",
            "f32",
            inside,
            halves,
            linear * 2**-14,
            channel_bits=16,
            channels=2,
            linear_filter=linear,
        )
    code = "sub.s32 r0, t, 4; tex.1d.v4.f32.s32 {d0, d1, d2, d3}, [texture, {r0}];"
    yield Case("buffer", code, "f32 " * 4, data=_WHOLE_TEXELS, texture={"width": 20, "channels": 2, "buffer": True})
    sampled = {"given": inside, "data": _WHOLE_TEXELS, "texture": _SIZES["2d"] | {"channels": 2}}
    yield Case("tld4", "tld4.g.2d.v4.f32.f32 {d0, d1, d2, d3}, [texture, {a0, a1}];", "f32 " * 4, "f32 " * 3, **sampled)
    code = "tex.level.2d.v4.f32.f32 {d0, d1, d2, d3}, [texture, {a0, a1}], a2;"
    yield Case("level", code, "f32 " * 4, "f32 " * 3, **sampled)
    surface = {"data": random_bytes, "texture": _SIZES["2d"], "surface": True}
    place = "and.b32 r0, t, 15; sub.s32 r0, r0, 2; shl.b32 r0, r0, 2; shr.u32 r1, t, 4; mul.lo.u32 r1, r1, 3;"
    for mode in ("clamp", "zero"):
        yield Case(
            f"suld {mode}", f"{place} suld.b.2d.b32.{mode} {{d0}}, [texture, {{r0, r1}}];", "b32", block=64, **surface
        )
    code = f"{place} sust.b.2d.v2.b16.zero [texture, {{r0, r1}}], {{7, 9}}; membar.gl; bar.sync 0;"
    yield Case("sust", code + "suld.b.2d.b32.zero {d0}, [texture, {r0, r1}];", "b32", block=64, **surface)
