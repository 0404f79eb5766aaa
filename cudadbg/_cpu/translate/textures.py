"""Texture and surface objects."""

from __future__ import annotations

from cudadbg._cpu.machine import sampling
from cudadbg._cpu.machine.records import Space
from cudadbg._cpu.translate.emitter import Emitter, Unsupported, translates
from cudadbg._cpu.translate.ir import Value
from cudadbg._cpu.translate.memory import CACHING, load, store
from cudadbg._ptx.model import TYPE_BYTES, Address, Group, Reg

_GEOMETRIES = "1d 2d 3d a1d a2d"
_CHANNELS = ["r", "g", "b", "a"]


def _place(e: Emitter, index: int) -> tuple[int, list[Value]]:
    """The number of axes; and the handle, x, y and z, with a layer as z."""
    operand, geometry = e.operands[index], e.modifier(_GEOMETRIES)
    if not isinstance(operand, Address) or not isinstance(operand.base, Reg) or len(operand.rest) != 1:
        raise Unsupported("a texture or surface reference")
    axes, given = int(geometry[-2]), [e.get_bits(each, "b32") for each in e.items(operand.rest[0])]
    layer = given.pop(0) if geometry[0] == "a" else e.constant(0)
    x, y, z = [*given[:axes], *[e.constant(0), layer][axes - 1 :]]
    return axes, [e.get_bits(operand.base, "b64"), *(each.resize(64, signed=True) for each in (x, y, z))]


@translates("tex tld4", f"{_GEOMETRIES} v4 base level grad r g b a")
def fetch(e: Emitter) -> None:
    """There are no mipmaps, so the level and the gradients make no difference."""
    results = e.operands[0]
    expected = 2 + ("level" in e.mods) + 2 * ("grad" in e.mods)
    if len(e.operands) > expected or e.types[0] == "f16" or not isinstance(results, Group) or results.kind != "{":
        raise Unsupported
    mode, place = _place(e, 1)
    mode |= sampling.WHOLE_COORDINATES * (e.type == "s32")
    if e.op == "tld4":
        mode |= sampling.GATHER | _CHANNELS.index(e.mods[0]) << 8
    first = e.by_lane(sampling.fetch_texels, mode, *place)
    e.cost += 400
    e.put_all([each.resize(32) for each in (first, *map(e.lane_result, "bcd"))])


@translates("suld sust", f"{_GEOMETRIES} {CACHING} b v2 v4 trap clamp zero")
def access_surface(e: Emitter) -> None:
    loads, item_bytes = e.op == "suld", TYPE_BYTES[e.type]
    items = e.items(0 if loads else 1)
    mode = item_bytes * len(items) << 8 | sampling.CLAMP * ("clamp" in e.mods) | sampling.ZERO * ("zero" in e.mods)
    address = e.by_lane(sampling.locate_in_surface, mode, *_place(e, 1 if loads else 0)[1])
    guard, inside = e.guard, address.test("ne", 0)
    e.guard = inside & guard if guard else inside
    if loads:
        values = load(e, Space.GLOBAL, address, item_bytes, len(items))
        e.guard = guard
        e.put_all([inside.choose(value, 0) for value in values])
    else:
        store(e, Space.GLOBAL, address, [e.get_bits(each, e.type) for each in items])
