"""Loads and stores without a call, for lanes whose items lie side by side or are all the same one.

The pattern of a base register is tested once, so each access at an offset from it costs only a scalar bounds check.
Whatever fails that goes to the checked routine, which alone reports faults. This takes longer to compile than a call,
so it is only for kernels that have run for a while.
"""

from __future__ import annotations

from typing import NamedTuple

from cudadbg._cpu.dsl.language import offset_of
from cudadbg._cpu.machine.records import HINTS, Block, Machine, Region, Space, Warp
from cudadbg._cpu.translate.emitter import Emitter
from cudadbg._cpu.translate.ir import Value
from cudadbg._cpu.translate.routines import Access, prefetch
from cudadbg._ptx.model import Instruction

_USUALLY = 100


class _Pattern(NamedTuple):
    first: Value  # lane 0's address, even if that lane is not active
    is_same: Value
    is_adjacent: Value


def may_have_one(instruction: Instruction) -> bool:
    is_access = instruction.op in ("ld", "st") and instruction.space in ("global", "shared", "const")
    return is_access and "cdbg" not in str(instruction.operands)


def applies(e: Emitter, access: Access) -> bool:
    return e.is_hot and may_have_one(e.instruction) and not (access.writes and access.count > 1)


def load(e: Emitter, access: Access, address: Value) -> list[Value]:
    item, pattern = f"i{8 * access.item_bytes}", _pattern(e, access, address)
    place, room = _locate(e, access, pattern.first)

    def checked() -> list[Value]:
        run_routine(e, access, address)
        return [e.staging(index).load(item, uniform=False) for index in range(access.count)]

    def same() -> list[Value]:
        return [(place + index * access.item_bytes).load(item).spread() for index in range(access.count)]

    def same_or_checked() -> list[Value]:
        return e.code.either(pattern.is_same & room.test("sge", access.size), same, checked, _USUALLY)

    def adjacent() -> list[Value]:
        if access.space == Space.GLOBAL:
            prefetch(place, access)
        return [place.load(item, uniform=False)]

    if access.count > 1:
        return same_or_checked()
    return e.code.either(pattern.is_adjacent & room.test("sge", 32 * access.size), adjacent, same_or_checked, 2)


def store(e: Emitter, access: Access, address: Value, value: Value) -> None:
    pattern, data = _pattern(e, access, address), value.spread()
    place, room = _locate(e, access, pattern.first)
    is_whole = (e.mask & e.field(Warp, "enabled").resize(32)).test("eq", -1)

    def adjacent() -> list[Value]:
        if access.space == Space.GLOBAL:
            prefetch(place, access)
        place.store(data)
        return []

    def checked() -> list[Value]:
        e.staging(0).store(data)
        run_routine(e, access, address)
        return []

    e.code.either(pattern.is_adjacent & is_whole & room.test("sge", 32 * access.size), adjacent, checked, _USUALLY)


def run_routine(e: Emitter, access: Access, address: Value) -> None:
    e.place(Machine, "a").store(address.resize(access.address_bits).spread())
    e.routines[access.name] = access.source
    e.cost += 4 * access.count
    e.call(access.name)


def _pattern(e: Emitter, access: Access, address: Value) -> _Pattern:
    base, offset = e.bases.get(address.text, (address, 0))
    key = base.text, access.size, e.guard and e.guard.text
    if key not in e.patterns:
        first, steps = base.lane(e.constant(0)), e.code.table(range(0, 32 * access.size, access.size), base.type)
        distance = base - first
        same, adjacent = ((distance.test("ne", each).to_mask() & e.mask).test("eq", 0) for each in (0, steps))
        e.patterns[key] = first, same, adjacent
    first, same, adjacent = e.patterns[key]
    return _Pattern((first + offset).resize(64), same, adjacent)


def _locate(e: Emitter, access: Access, first: Value) -> tuple[Value, Value]:
    """Where the address is in this process, and how many bytes may be used from there on."""
    if access.space == Space.SHARED:
        region = e.block + offset_of(Block, "shared")
    else:
        region = e.field(Machine, "hints", e.site & HINTS - 1)
    start, size, delta = ((region + offset_of(Region, name)).load("i64") for name in ("start", "size", "delta"))
    is_usable = (first - start).test("ult", size) & (first & access.size - 1).test("eq", 0)
    return first + delta, is_usable.choose(size - (first - start), 0)
