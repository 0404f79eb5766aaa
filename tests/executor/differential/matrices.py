"""Warp-level matrix instructions: where each item lies, and how sums are rounded."""

import re
import struct
from itertools import product

from .case import Case, registers
from .values import numbers

_BITS = {
    "f16": 16,
    "bf16": 16,
    "tf32": 32,
    "f32": 32,
    "s32": 32,
    "f64": 64,
    "s8": 8,
    "u8": 8,
    "s4": 4,
    "u4": 4,
    "b1": 1,
}
_BITS |= {"e4m3": 8, "e5m2": 8}
_CODES = {"f16": "e", "bf16": "bf16", "tf32": "f", "f32": "f", "f64": "d"}
_SQUARISH = ["m16n16k16", "m32n8k16", "m8n32k16"]
_WMMA = [
    *product(_SQUARISH, ["f16"], ["f32", "f16"]),
    *product(_SQUARISH, ["bf16"], ["f32"]),
    *product(_SQUARISH, ["s8", "u8"], ["s32"]),
    ("m16n16k8", "tf32", "f32"),
    ("m8n8k4", "f64", "f64"),
    ("m8n8k32", "s4", "s32"),
    ("m8n8k128", "b1", "s32"),
]
_MMA = [
    *product(["m16n8k8", "m16n8k16"], ["f16"], ["f32", "f16"]),
    *product(["m16n8k8", "m16n8k16"], ["bf16"], ["f32"]),
    *product(["m16n8k4", "m16n8k8"], ["tf32"], ["f32"]),
    *product(["m8n8k4", "m16n8k4", "m16n8k8", "m16n8k16"], ["f64"], ["f64"]),
    *product(["m8n8k16", "m16n8k16", "m16n8k32"], ["s8", "u8"], ["s32"]),
    *product(["m8n8k32", "m16n8k32", "m16n8k64"], ["s4"], ["s32"]),
    *product(["m8n8k128", "m16n8k256"], ["b1"], ["s32"]),
]
_PART = 8192  # bytes of `data` for each of A, B, C and D


def _random(kind, seed):
    if kind in _CODES:
        return numbers(_CODES[kind], 8 * _PART // _BITS[kind], -4, 4, seed)
    return numbers("i", _PART // 4, -1000, 1000, seed) if kind == "s32" else numbers("B", _PART, 0, 256, seed)


def _counts(shape, kind, sums):
    """Registers for A, B and C."""
    m, n, k = map(int, re.findall(r"\d+", shape))
    return [
        items * _BITS[each] // 32 // max(32, _BITS[each])
        for items, each in ((m * k, kind), (k * n, kind), (m * n, sums))
    ]


def _wmma():
    for shape, kind, sums in _WMMA:
        a, b, c = _counts(shape, kind, sums)
        a, b = (8, 8) if kind == "f16" else (a, b)
        letter, word = ("l", "b64") if kind == "f64" else ("r", "b32")
        first = {"a": registers(letter, a), "b": registers(letter, b, a), "c": registers(letter, c, a + b)}
        types = f"{sums}.{sums}" if kind == "f16" else f"{sums}.{kind}.{kind}.{sums}"
        product_name = "wmma.mma.and.popc" if kind == "b1" else "wmma.mma"
        stride = 128 if _BITS[kind] < 8 else 32
        data = _random(kind, 1) + _random(kind, 2) + _random(sums, 3)
        for one, other in [("row", "col"), ("col", "row")][: 1 if _BITS[kind] < 8 else 2]:
            code = (
                f"wmma.load.a.sync.aligned.{one}.{shape}.global.{kind} {first['a']}, [data], {stride};"
                f"wmma.load.b.sync.aligned.{other}.{shape}.{kind} {first['b']}, [data+{_PART}], {stride};"
                f"wmma.load.c.sync.aligned.{one}.{shape}.{sums} {first['c']}, [data+{2 * _PART}];"
                f"{product_name}.sync.aligned.{one}.{other}.{shape}.{types} {first['c']}, {', '.join(first.values())};"
                f"wmma.store.d.sync.aligned.{other}.{shape}.{sums} [data+{3 * _PART}], {first['c']};"
                f"bar.sync 0; mad.wide.u32 l15, t, {c * int(word[1:]) // 8}, data;"
            )
            code += "".join(f"ld.{word} d{at}, [l15+{3 * _PART + at * int(word[1:]) // 8}];" for at in range(c))
            yield Case(f"wmma {shape} {kind} {sums} {one}", code, f"{word} " * c, data=data)
        for part, each, count in (("a", kind, a), ("b", kind, b), ("c", sums, c)):
            for order in ["row", "col"] if _BITS[each] >= 8 else ["row" if part == "a" else "col"]:
                code = f"wmma.load.{part}.sync.aligned.{order}.{shape}.{each} {registers('d', count)}, [data];"
                yield Case(f"fragment {part} {shape} {each} {order}", code, f"{word} " * count, data=_numbered(each))


def _numbered(kind):
    code = {16: "H", 32: "I", 64: "Q"}.get(_BITS[kind], "B")
    items = range(512) if code != "B" else [*range(256), *(each * 7 % 256 for each in range(256))]
    return struct.pack(f"<512{code}", *items)


def _mma():
    for shape, kind, sums in _MMA:
        counts, (letter, size) = _counts(shape, kind, sums), ("l", 8) if kind == "f64" else ("r", 4)
        code, groups = f"mad.wide.u32 l15, t, {size}, data;", []
        code = ".reg .b64 x<20>;" + code if size == 8 else code
        letter = "x" if size == 8 else letter
        for part, count in enumerate(counts):
            first = sum(counts[:part])
            code += "".join(
                f"ld.b{8 * size} {letter}{first + at}, [l15+{part * _PART + 256 * at}];" for at in range(count)
            )
            groups.append(registers(letter, count, first))
        opcode = f"mma.sync.aligned.{shape}.row.col.{sums}.{kind}.{kind}.{sums}" + ".and.popc" * (kind == "b1")
        code += f"{opcode} {registers('d', counts[2])}, {', '.join(groups)};"
        data = _random(kind, 1) + _random(kind, 2) + _random(sums, 3)
        yield Case(opcode, code, f"b{8 * size} " * counts[2], data=data)
    for kind, sums, count in (("f16", "f32", 4), ("f16", "f16", 2), ("bf16", "f32", 4)):
        # Only the first two items of each row and column are not zero, or nearly every sum would be NaN.
        code = "and.b32 r0, t, 3; setp.eq.u32 p0, r0, 0; selp.b32 r0, a0, 0, p0; selp.b32 r1, a1, 0, p0; mov.b32 r2, 0;"
        code += f"mma.sync.aligned.m16n8k8.row.col.{sums}.{kind}.{kind}.{sums} {registers('d', count)},"
        code += f"{{r0, r2}}, {{r1}}, {{{', '.join(['a2'] * count)}}};"
        yield Case(
            f"edge values {kind} {sums}", code, "b32 " * count, f"{kind}x2 {kind}x2 {'f32' if count == 4 else 'f16x2'}"
        )


def _moves():
    fill = "mov.u32 r0, tile; mad.lo.u32 r1, t, 16, r0; mad.wide.u32 l0, t, 16, data; ld.v4.b32 {r4, r5, r6, r7}, [l0];"
    fill += "st.shared.v4.b32 [r1], {r4, r5, r6, r7}; bar.sync 0; xor.b32 r2, t, 5; mad.lo.u32 r2, r2, 16, r0;"
    data = _numbered("f16")
    for count, turned in product((1, 2, 4), ("", ".trans")):
        form = f"sync.aligned.m8n8.x{count}{turned}.shared.b16"
        yield Case(
            f"ldmatrix.{form}", f"{fill} ldmatrix.{form} {registers('d', count)}, [r2];", "b32 " * count, data=data
        )
        code = (
            f"{fill} stmatrix.{form} [r2], {registers('r', count, 4)}; bar.sync 0; ld.shared.v2.b64 {{d0, d1}}, [r1];"
        )
        yield Case(f"stmatrix.{form}", code, "b64 b64", data=data)
    yield Case("movmatrix", f"{fill} movmatrix.sync.aligned.m8n8.trans.b16 d0, r4;", "b32", data=data)


def matrices():
    return {case.name: case for case in (*_wmma(), *_mma(), *_moves())}.values()
