"""Comparison and selection."""

from __future__ import annotations

from cudadbg._cpu.translate.emitter import FLOAT_TYPES, Emitter, bits_of, translates
from cudadbg._cpu.translate.formats import elements, packed
from cudadbg._cpu.translate.ir import Value

_ORDERINGS = ("lt", "le", "gt", "ge")
_UNSIGNED = {"eq": "eq", "ne": "ne", "lo": "ult", "ls": "ule", "hi": "ugt", "hs": "uge"}
_UNSIGNED |= {name: f"u{name}" for name in _ORDERINGS}
_SIGNED = _UNSIGNED | {name: f"s{name}" for name in _ORDERINGS}
_FLOAT = {"num": "ord", "nan": "uno"}
_FLOAT |= {name + unordered: (unordered or "o") + name for name in ("eq", "ne", *_ORDERINGS) for unordered in ("", "u")}
_RELATIONS = " ".join(_UNSIGNED | _FLOAT)
_ONE = {"f32": 0x3F800000, "f16": 0x3C00, "bf16": 0x3F80}


def _compare(e: Emitter) -> list[Value]:
    relation = e.modifier(_RELATIONS)
    if e.type not in FLOAT_TYPES:
        return [e.get(1).test((_SIGNED if e.signed else _UNSIGNED)[relation], e.get(2))]
    return [a.test(_FLOAT[relation], b) for a, b in zip(elements(e, 1, e.type), elements(e, 2, e.type), strict=True)]


def _combined(e: Emitter, truths: list[Value]) -> list[Value]:
    combine = e.modifier("and or xor")
    return [truth.binary(combine, e.get(3, "pred")) for truth in truths] if combine else truths


@translates("setp", f"{_RELATIONS} and or xor ftz")
def set_predicate(e: Emitter) -> None:
    truths = _compare(e)
    if len(e.items(0)) > len(truths):
        truths.append(~truths[0])
    e.put_all(_combined(e, truths))


@translates("set", f"{_RELATIONS} and or xor ftz")
def set_number(e: Emitter) -> None:
    truths = _combined(e, _compare(e))
    bits = bits_of(e.types[0]) // len(truths)
    true = _ONE.get(e.types[0].removesuffix("x2"), (1 << bits) - 1)
    e.put(packed([truth.choose(true, 0) for truth in truths]))


@translates("selp")
def select(e: Emitter) -> None:
    e.put(e.get(3, "pred").choose(e.get_bits(e.operands[1], e.type), e.get_bits(e.operands[2], e.type)))


@translates("slct", "ftz")
def select_by_sign(e: Emitter) -> None:
    positive = elements(e, 3, "f32")[0].test("oge", 0) if e.type == "f32" else e.get(3).test("sge", 0)
    e.put(positive.choose(e.get_bits(e.operands[1], e.types[0]), e.get_bits(e.operands[2], e.types[0])))
