"""`wmma`, `mma`, and moving matrices between shared memory and registers."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from functools import cache

from cudadbg._cpu.dsl.language import fields
from cudadbg._cpu.machine.matrices import Item, Product, multiply_matrices
from cudadbg._cpu.machine.records import FRAGMENT_BYTES, Collective, Machine, Space
from cudadbg._cpu.translate.collectives import gather
from cudadbg._cpu.translate.emitter import Emitter, Unsupported, resumes, translates
from cudadbg._cpu.translate.formats import packed
from cudadbg._cpu.translate.fragments import ITEM_BITS, Fragment
from cudadbg._cpu.translate.ir import Value
from cudadbg._cpu.translate.memory import SPACES, address_in, load, space_of, store

_SIZES = [(16, 16, 16), (32, 8, 16), (8, 32, 16), (16, 16, 8)]
_SIZES += [(m, 8, k) for m in (8, 16) for k in (4, 8, 16, 32, 64, 128, 256)]
_SHAPES = {"m{}n{}k{}".format(*size): size for size in _SIZES}
_COMMON = " ".join(["sync aligned row col satfinite and xor popc rn", *_SHAPES, *ITEM_BITS])


@translates("wmma", f"{_COMMON} {SPACES} load store mma a b c d")
@translates("mma", _COMMON)
@translates("ldmatrix stmatrix movmatrix", "sync aligned m8n8 x1 x2 x4 trans shared shared::cta")
def wait_for_warp(e: Emitter) -> None:
    gather(e, Collective.CONVERGE, e.constant(-1))


def _shape(e: Emitter) -> tuple[int, ...]:
    return _SHAPES[e.modifier(" ".join(_SHAPES))]


def _kinds(e: Emitter) -> list[str]:
    return [mod for mod in e.mods if mod in ITEM_BITS]


@resumes("mma wmma")
def matrix_operation(e: Emitter) -> None:
    if e.mods[0] in ("load", "store"):
        _transfer(e, Fragment(e.mods[1].replace("d", "c"), _shape(e), _kinds(e)[0]))
        return
    result, *factors, addend = _kinds(e)
    a, b = factors or ("f16", "f16")
    if result != addend or (a == "f16" and _shape(e) == (8, 8, 4)):
        raise Unsupported
    parts = tuple(Fragment(part, _shape(e), kind) for part, kind in zip("abc", (a, b, addend), strict=True))
    for index, fragment in enumerate(parts):
        for number, register in enumerate(e.items(index + 1)[: fragment.registers]):
            _row(e, index, fragment, number).store(e.get_bits(register, f"b{fragment.register_bits}").spread())
    e.call(multiply_matrices, e.code.data(_describe(parts, e.op, "satfinite" in e.mods, "xor" in e.mods)))
    e.cost += parts[0].shape[0] * parts[0].shape[1] * parts[0].shape[2] // 2
    sums, word = parts[2], f"i{parts[2].register_bits}"
    e.put_all([_row(e, 2, sums, number).load(word, uniform=False) for number in range(sums.registers)])


def _row(e: Emitter, part: int, fragment: Fragment, register: int) -> Value:
    return e.place(Machine, "fragments") + (part * FRAGMENT_BYTES + register * 4 * fragment.register_bits)


@cache
def _describe(parts: tuple[Fragment, ...], op: str, saturates: bool, differs: bool) -> bytes:
    (rows, columns, depth), (a, _, c) = parts[0].shape, parts
    items = [
        Item.__members__.get(each.kind.upper(), Item.SIGNED if each.kind[0] == "s" else Item.UNSIGNED) for each in parts
    ]
    step = 4 if op == "wmma" and a.kind == "tf32" else depth
    record = (rows, columns, depth, step, *items, a.bits, c.bits, saturates, differs)
    places = [place for each in parts for place in each.places()]
    return struct.pack(f"={len(fields(Product))}q{len(places)}H", *record, *places)


def _runs(e: Emitter, fragment: Fragment, start: Value) -> Iterator[tuple[Value, int]]:
    """The address and bytes of each run of items that lie side by side both in a register and in memory."""
    major, minor = (0, 1) if "row" in e.mods else (1, 0)
    stride = e.get(2, "b32") if len(e.operands) > 2 else e.constant(fragment.size[minor])
    together = fragment.position(0, 0)[major] == fragment.position(0, fragment.per_register - 1)[major]
    run = fragment.per_register if together else 1
    for item in range(0, fragment.registers * fragment.per_register, run):
        positions = [fragment.position(lane, item) for lane in range(32)]
        lines, within = (e.code.table((each[axis] for each in positions), "i64") for axis in (major, minor))
        offset = (lines * stride.resize(64) + within) * fragment.bits >> 3
        yield start + offset.resize(start.bits), run * fragment.bits // 8


def _transfer(e: Emitter, fragment: Fragment) -> None:
    space, stores = space_of(e), e.mods[0] == "store"
    runs = list(_runs(e, fragment, address_in(e, space, 0 if stores else 1)))
    per_register = len(runs) // fragment.registers
    if stores:
        words = [e.get_bits(each, f"b{fragment.register_bits}") for each in e.items(1)]
        for index, (address, size) in enumerate(runs):
            store(
                e, space, address, [(words[index // per_register] >> index % per_register * 8 * size).resize(8 * size)]
            )
        return
    values = [load(e, space, address, size)[0].resize(fragment.register_bits) for address, size in runs]
    words = [packed(values[at : at + per_register], 8 * runs[0][1]) for at in range(0, len(values), per_register)]
    e.put_all(words * (len(e.items(0)) // len(words)))


def _rearranged(e: Emitter, vectors: list[Value], source: Callable[[int], tuple[int, int]]) -> Value:
    """`source` says from which vector, and which of its lanes, each lane takes its item."""
    result, sources = vectors[0], [source(lane) for lane in range(32)]
    for index in sorted({which for which, _ in sources}):
        picks = [32 + at if which == index else lane for lane, (which, at) in enumerate(sources)]
        result = e.code.shuffle(result, vectors[index], picks)
    return result


def _halves(e: Emitter) -> list[Value]:
    return [(e.get_bits(each, "b32") >> at).resize(16) for each in e.items(1) for at in (0, 16)]


def _joined(e: Emitter, vectors: list[Value], source: Callable[[int, int], tuple[int, int]]) -> Value:
    """An 8 x 8 matrix in one register. `source` takes a row and a column."""

    def half(which: int) -> Value:
        order = -1 if "trans" in e.mods else 1
        return _rearranged(e, vectors, lambda lane: source(*(lane // 4, lane % 4 * 2 + which)[::order])).resize(32)

    return packed([half(0), half(1)])


def _row_address(e: Emitter, index: int, matrices: int) -> tuple[Space, Value]:
    e.guard = e.code.table(range(32)).test("ult", 8 * matrices)
    return space_of(e), address_in(e, space_of(e), index).spread()


@resumes("ldmatrix")
def load_matrices(e: Emitter) -> None:
    columns = load(e, *_row_address(e, 1, len(e.items(0))), 2, 8)
    e.guard = None

    def matrix(first_lane: int) -> Value:
        return _joined(e, columns, lambda row, column: (column, first_lane + row))

    e.put_all([matrix(8 * index) for index in range(len(e.items(0)))])


@resumes("stmatrix")
def store_matrices(e: Emitter) -> None:
    halves = _halves(e)

    def items_of(column: int) -> Value:
        def source(lane: int) -> tuple[int, int]:
            down, across = (column, lane % 8) if "trans" in e.mods else (lane % 8, column)
            return (lane // 8 * 2 + across % 2) % len(halves), 4 * down + across // 2

        return _rearranged(e, halves, source)

    store(e, *_row_address(e, 0, len(halves) // 2), [items_of(column) for column in range(8)])


@resumes("movmatrix")
def transpose(e: Emitter) -> None:
    e.put(_joined(e, _halves(e), lambda row, column: (column % 2, 4 * row + column // 2)))
