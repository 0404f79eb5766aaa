"""Loads, stores, atomics and address spaces."""

from __future__ import annotations

from cudadbg._cpu.machine.memory import WIDENED, WRITE, Number, Update, atomic, atomic_pair, locate_one
from cudadbg._cpu.machine.records import (
    CONSTANT_ADDRESSES,
    LOCAL_WINDOW,
    PARAMETER_WINDOW,
    RANK_SHIFT,
    SHARED_WINDOW,
    Block,
    Grid,
    Space,
)
from cudadbg._cpu.translate import events, shortcuts
from cudadbg._cpu.translate.emitter import ORDERS, SCOPES, Emitter, Unsupported, translates
from cudadbg._cpu.translate.ir import Value
from cudadbg._cpu.translate.routines import Access
from cudadbg._ptx.model import TYPE_BYTES, Address, Sym

SPACES = "global shared shared::cta shared::cluster local const param param::entry param::func"
# These only say how to cache.
CACHING = (
    "ca cg cs lu cv wb wt nc L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last L1::no_allocate "
    "L2::evict_normal L2::evict_first L2::evict_last L2::cache_hint L2::64B L2::128B L2::256B"
)
UPDATES = " ".join(update.name.lower() for update in Update)
_SPACES = {
    None: Space.GENERIC,
    "global": Space.GLOBAL,
    "const": Space.GLOBAL,
    "shared": Space.SHARED,
    "local": Space.LOCAL,
    "param": Space.PARAM,
}
_WINDOWS = {"shared": SHARED_WINDOW, "local": LOCAL_WINDOW}


def space_of(e: Emitter) -> Space:
    return _SPACES[e.instruction.space]


def load(e: Emitter, space: Space, address: Value, item_bytes: int, count: int = 1, spare: int = 0) -> list[Value]:
    access, item = Access(space, False, item_bytes, count, spare), f"i{8 * item_bytes}"
    if address.uniform and space in (Space.GLOBAL, Space.SHARED):
        at = e.call(locate_one, address, access.packed, kind="i64")
        values = [(at + index * item_bytes).load(item) for index in range(count)]
    elif shortcuts.applies(e, access):
        values = shortcuts.load(e, access, address)
    else:
        shortcuts.run_routine(e, access, address)
        values = [e.staging(index).load(item, uniform=False) for index in range(count)]
    events.accessed(e, access, address)
    return values


def store(e: Emitter, space: Space, address: Value, values: list[Value]) -> None:
    access = Access(space, True, values[0].bits // 8, len(values))
    if address.uniform and space in (Space.GLOBAL, Space.SHARED):
        at = e.call(locate_one, address, access.packed, kind="i64")
        for index, value in enumerate(values):
            (at + index * access.item_bytes).store(e.first_lane(value))
    elif shortcuts.applies(e, access):
        shortcuts.store(e, access, address, values[0])
    else:
        for index, value in enumerate(values):
            e.staging(index).store(value.spread())
        shortcuts.run_routine(e, access, address)
    events.accessed(e, access, address, values[0])


def address_in(e: Emitter, space: Space, index: int) -> Value:
    address, operand = e.address(index, 32 if space in (Space.SHARED, Space.LOCAL) else 64), e.operands[index]
    if space == Space.GENERIC and isinstance(operand, Address) and isinstance(operand.base, Sym):
        name = operand.base.name
        return address + (LOCAL_WINDOW if name in e.frame.locals else SHARED_WINDOW if name in e.program.shared else 0)
    return address


def _shape(e: Emitter, index: int) -> tuple[Space, int, int]:
    """The space, the bytes of an item, and their number."""
    operand, space = e.operands[index], space_of(e)
    if not isinstance(operand, Address):
        raise Unsupported
    if space == Space.PARAM and isinstance(operand.base, Sym) and operand.base.name in e.frame.locals:
        space = Space.LOCAL
    count = int(e.modifier("v2 v4 v8", "v1")[1])
    return (space, 8, 2) if e.type == "b128" else (space, TYPE_BYTES[e.type], count)


def _known_place(e: Emitter, size: int) -> Value | None:
    """Where a kernel's parameter or a constant lies, if it is named and the access is plainly within it."""
    operand, program = e.operands[1], e.program
    if not isinstance(operand, Address) or not isinstance(operand.base, Sym) or operand.offset < 0:
        return None
    name, end = operand.base.name, operand.offset + size
    if name in program.parameters and name not in e.frame.locals:
        inside = program.parameters[name] + end <= program.parameter_bytes
        return e.field(Grid, "parameter_bytes") + (program.parameters[name] + operand.offset) if inside else None
    variable = program.library.variables.get(name)
    if variable and variable.space == "const" and end <= variable.size and not operand.offset % size:
        return e.variable(name, backing=True) + operand.offset
    return None


@translates("ld ldu", f"{SPACES} {ORDERS} {SCOPES} {CACHING} v2 v4 v8")
def load_instruction(e: Emitter) -> None:
    space, item_bytes, count = _shape(e, 1)
    if known := _known_place(e, item_bytes * count):
        values = [(known + index * item_bytes).load(f"i{8 * item_bytes}") for index in range(count)]
    else:
        needed = e.frame.reads.needed_bytes(e.instruction, e.items(0), item_bytes)
        values = load(e, space, address_in(e, space, 1), item_bytes, count, item_bytes * count - needed)
    e.put_all(values, signed=e.signed)


def store_plainly(e: Emitter) -> None:
    space, _, _ = _shape(e, 0)
    store(e, space, address_in(e, space, 0), [e.get_bits(each, e.type.replace("128", "64")) for each in e.items(1)])


def update_mode(e: Emitter) -> int:
    numbers = {"s": Number.SIGNED, "f32": Number.FLOAT, "f64": Number.FLOAT, "f16": Number.HALF, "bf": Number.BFLOAT}
    number = next((number for start, number in numbers.items() if e.type.startswith(start)), Number.UNSIGNED)
    return number << 24 | Update[e.modifier(UPDATES).upper()] << 16


def update_plainly(e: Emitter) -> None:
    first, space, size = e.op == "atom", space_of(e), TYPE_BYTES[e.type]
    widened = size == 4 or e.frame.reads.is_rounded_down(e.instruction, size)
    address, mode = address_in(e, space, first), update_mode(e) | size << 8 | WIDENED * widened | WRITE | space
    operands = [e.items(first + 1 + index) for index in range(2 if "cas" in e.mods else 1)]
    events.announce(e)
    if e.type == "b128":
        halves = [e.get_bits(half, "b64") for operand in reversed(operands) for half in operand]
        e.put_all([e.by_lane(atomic_pair, mode, address, *halves), e.lane_result("b")])
        return
    olds = [
        e.by_lane(atomic, mode, address + index * size, *(e.get_bits(each, e.type) for each in items)).resize(8 * size)
        for index, items in enumerate(zip(*operands, strict=True))
    ]
    e.cost += 60
    if first:
        e.put_all(olds)


translates("atom", f"{SPACES} {ORDERS} {SCOPES} {UPDATES} noftz L2::cache_hint v2 v4 v8")(update_plainly)


@translates("cvta", f"to {SPACES}")
def convert_address(e: Emitter) -> None:
    address, space = e.get(1).resize(64), e.instruction.space
    if space == "param" and not e.frame.function.is_kernel and "to" not in e.mods:
        e.put((address >> 32).test("eq", 0).choose(address + LOCAL_WINDOW, address))
    else:
        window = _WINDOWS.get(space or "", 0)
        e.put(address + (-window if "to" in e.mods else window))


@translates("isspacep", SPACES)
def is_in_space(e: Emitter) -> None:
    address, space = e.get(1, "b64"), e.instruction.space
    if space == "const":
        e.put((address >> 40).test("eq", CONSTANT_ADDRESSES >> 40))
    elif space == "global":
        e.put((address >> 32).test("ne", SHARED_WINDOW >> 32) & (address >> 32).test("ne", LOCAL_WINDOW >> 32))
    else:
        size = 1 << (RANK_SHIFT if space == "shared" and "shared::cluster" not in e.mods else 32)
        e.put((address - _WINDOWS.get(space or "", PARAMETER_WINDOW)).test("ult", size))


@translates("mapa", "shared::cluster")
def map_to_block(e: Emitter) -> None:
    address, rank = e.get(1), e.get(2, "u32")
    tag = rank.test("eq", e.field(Block, "rank").resize(32)).choose(0, rank.minimum(0xFE) + 1 << RANK_SHIFT)
    e.put(address & ~(0xFF << RANK_SHIFT) | tag.resize(address.bits))


@translates("getctarank", "shared::cluster")
def rank_of_address(e: Emitter) -> None:
    tag = e.get(1).resize(32) >> RANK_SHIFT
    e.put(tag.test("eq", 0).choose(e.field(Block, "rank").resize(32), tag - 1))


@translates(
    "membar fence prefetch prefetchu applypriority discard",
    f"{ORDERS} {SCOPES} {SPACES} {CACHING} gl proxy alias async mbarrier_init L1 L2 "
    "sync_restrict::shared::cta sync_restrict::shared::cluster async::generic",
)
def no_effect(e: Emitter) -> None:
    """One processor runs everything in order, and there is no cache to manage."""
    events.fenced(e)


@translates("createpolicy", f"fractional range cvt L2 global L2::evict_unchanged {CACHING}")
def cache_policy(e: Emitter) -> None:
    e.put(e.constant(0, "i64"))
