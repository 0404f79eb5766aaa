"""Matrix products, summed as a Hopper's tensor cores sum them."""

from __future__ import annotations

from enum import IntEnum

from cudadbg._cpu.dsl.language import (
    Doubles,
    Halves,
    Longs,
    Record,
    Words,
    as_double,
    as_single,
    double_bits,
    fused,
    native,
    single_bits,
    size_of,
    toward_zero,
    truncate,
)
from cudadbg._cpu.machine.numbers import HALF, narrow, two_to, widen
from cudadbg._cpu.machine.records import FRAGMENT_BYTES, MATRIX_ITEMS, Warp

# Before they are added, terms lose all but this many bits below the exponent of the largest.
KEPT_BITS = 25
EXPONENT = 0x7FF << 52


class Item(IntEnum):
    F16 = 0
    BF16 = 1
    TF32 = 2
    F32 = 3
    F64 = 4
    UNSIGNED = 5
    SIGNED = 6


class Product(Record):
    """D = A B + C. In memory it is followed by 16-bit places in the fragments: of A, B, then C, each row by row."""

    rows: int
    columns: int
    depth: int
    step: int  # how many products are summed before a rounding
    a_item: int
    b_item: int
    c_item: int
    bits: int  # of an item of A or B
    c_bits: int
    saturates: int
    differs: int  # bits are combined by exclusive or, in place of a product


PRODUCT_BYTES = size_of(Product)


@native
def unpack(fragment: int, places: Halves, count: int, item: int, bits: int, values: Doubles, scales: Doubles) -> None:
    """A scale is 2 to the power of the item's exponent field, and 0 for zero."""
    for index in range(count):
        place = places[index]
        if item == Item.F16:
            values[index] = widen(Halves(fragment)[place], HALF)
        elif item == Item.BF16:
            values[index] = as_single(Halves(fragment)[place] << 16)
        elif item <= Item.F32:
            values[index] = as_single(Words(fragment)[place] & (-1 << 13 if item == Item.TF32 else -1))
        elif item == Item.F64:
            values[index] = Doubles(fragment)[place]
        else:
            at = place * bits
            number = Words(fragment)[at >> 5] >> (at & 31) & (1 << bits) - 1
            values[index] = float(number << 64 - bits >> 64 - bits if item == Item.SIGNED else number)
    measure(values, scales, count, item)


@native
def measure(values: Doubles, scales: Doubles, count: int, item: int) -> None:
    smallest = two_to(-14 if item == Item.F16 else -126)
    for index in range(count):
        scale = min(max(as_double(double_bits(values[index]) & EXPONENT), smallest), two_to(127))
        scales[index] = scale if values[index] != 0.0 else 0.0


@native
def round_sum(total: float, item: int) -> float:
    if item == Item.F16:
        return widen(narrow(total, HALF), HALF)
    if total < two_to(-126) and total > -two_to(-126):
        return toward_zero(total * two_to(149)) * two_to(-149) + 0.0
    return as_single(single_bits(as_double(double_bits(total) & -1 << 29)))


@native
def add_aligned(product: Product, a: Doubles, b: Doubles, c: Doubles) -> None:
    """One step for one row of C. Scales lie MATRIX_ITEMS after their values."""
    columns, units = product.columns, Doubles(c.address + 8 * MATRIX_ITEMS)
    measure(c, units, columns, product.c_item)
    for k in range(product.step):
        scale = a[MATRIX_ITEMS + k]
        for column in range(columns):
            units[column] = max(units[column], scale * b[MATRIX_ITEMS + k * columns + column])
    for column in range(columns):
        units[column] = two_to(KEPT_BITS) / max(units[column], two_to(-133))
        c[column] = toward_zero(c[column] * units[column])
    for k in range(product.step):
        factor = a[k]
        for column in range(columns):
            c[column] += toward_zero(factor * b[k * columns + column] * units[column])
    for column in range(columns):
        c[column] = round_sum(c[column] / units[column] + 0.0, product.c_item)


@native
def add_in_order(product: Product, a: Doubles, b: Doubles, c: Doubles) -> None:
    columns = product.columns
    for k in range(product.step):
        factor = a[k]
        for column in range(columns):
            other = b[k * columns + column]
            c[column] = c[column] + float(factor != other) if product.differs else fused(factor, other, c[column])


@native
def pack(product: Product, fragment: int, places: Halves, values: Doubles) -> None:
    for index in range(product.rows * product.columns):
        place, value = places[index], values[index]
        if product.c_item == Item.F16:
            Halves(fragment)[place] = narrow(value, HALF)
        elif product.c_item == Item.F32:
            Words(fragment)[place] = single_bits(value) if value == value else 0x7FFFFFFF
        elif product.c_item == Item.F64:
            Longs(fragment)[place] = double_bits(value)
        elif product.saturates:
            Words(fragment)[place] = min(max(truncate(value), -1 << 31), (1 << 31) - 1)
        else:
            Words(fragment)[place] = truncate(value)


@native
def multiply_matrices(warp: Warp, mask: int, site: int, product: Product) -> None:
    """Takes A, B and C in `Machine.fragments`, and leaves D in the place of C."""
    fragments, items = warp.machine.fragments.address, warp.machine.matrix.address
    rows, columns, depth = product.rows, product.columns, product.depth
    b_at, c_at = rows * depth, (rows + columns) * depth
    places = product.address + PRODUCT_BYTES
    for part in range(3):
        at = 0 if part == 0 else b_at if part == 1 else c_at
        count = b_at if part == 0 else columns * (depth if part == 1 else rows)
        item = product.a_item if part == 0 else product.b_item if part == 1 else product.c_item
        values, scales = Doubles(items + 8 * at), Doubles(items + 8 * (MATRIX_ITEMS + at))
        bits = product.c_bits if part == 2 else product.bits
        unpack(fragments + part * FRAGMENT_BYTES, Halves(places + 2 * at), count, item, bits, values, scales)
    for row in range(rows):
        c = Doubles(items + 8 * (c_at + row * columns))
        for step in range(depth // product.step):
            k = step * product.step
            a, b = Doubles(items + 8 * (row * depth + k)), Doubles(items + 8 * (b_at + k * columns))
            if product.c_item >= Item.F64:
                add_in_order(product, a, b, c)
            else:
                add_aligned(product, a, b, c)
    pack(product, fragments + 2 * FRAGMENT_BYTES, Halves(places + 2 * c_at), Doubles(items + 8 * c_at))
