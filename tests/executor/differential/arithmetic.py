"""The families in which each thread computes alone."""

from itertools import product

from .case import Case, instruction

INTEGERS = ["s16", "u16", "s32", "u32", "s64", "u64"]
ROUNDINGS = ["rn", "rz", "rm", "rp"]
HALVES = ["f16", "f16x2", "bf16", "bf16x2"]


def same(opcodes, count, **options):
    """Instructions whose operands and result are all of the last type in the opcode."""
    for opcode in opcodes.split():
        kind = opcode.rpartition(".")[2].replace("s16x2", "b32").replace("u16x2", "b32")
        yield instruction(opcode, kind, f"{kind} " * count, **options)


def forms(*parts):
    """Every way to take one word of each part. "-" stands for no word."""
    choices = (part.split() if isinstance(part, str) else part for part in parts)
    return " ".join(".".join(word for word in words if word != "-") for words in product(*choices))


def integers():
    yield from same(forms("add sub mul.lo mul.hi div rem min max", INTEGERS), 2)
    yield from same("add.sat.s32 sub.sat.s32 min.relu.s32 max.relu.s32 add.s16x2 min.u16x2 max.relu.s16x2", 2)
    yield from same(forms("mul24", "lo hi", "s32 u32"), 2)
    yield from same(forms("mad.lo mad.hi sad", INTEGERS) + " mad.hi.sat.s32 mad24.hi.sat.s32", 3)
    yield from same(forms("mad24", "lo hi", "s32 u32"), 3)
    yield from same(forms("abs neg", "s16 s32 s64"), 1)
    yield from same(forms("dp4a dp2a.lo dp2a.hi", "s32 u32", "s32 u32"), 3)
    for kind in INTEGERS[:4]:
        wide = f"{kind[0]}{2 * int(kind[1:])}"
        yield instruction(f"mul.wide.{kind}", wide, f"{kind} {kind}")
        yield instruction(f"mad.wide.{kind}", wide, f"{kind} {kind} {wide}")
    for kind, op in product(["u32", "u64"], ["add", "sub"]):
        code = f"{op}.cc.{kind} d0, a0, a1; {op}c.cc.{kind} d1, a2, a3; {op}c.{kind} d2, 0, 0;"
        yield Case(f"{op}c.{kind}", code, f"{kind} " * 3, f"{kind} " * 4)
    for kind in ["u32", "s32", "u64"]:
        code = f"mad.lo.cc.{kind} d0, a0, a1, a2; madc.hi.cc.{kind} d1, a0, a1, a3; addc.{kind} d2, 0, 0;"
        yield Case(f"madc.{kind}", code, f"{kind} " * 3, f"{kind} " * 4)
    for count in "24":
        ops = [f"v{op}{count}" for op in ("add", "sub", "avrg", "absdiff", "min", "max")]
        yield from _words(forms(ops, "u32.u32.u32 s32.s32.s32", "- sat"), 3)
        yield from _words(forms([f"vabsdiff{count}"], "u32.u32.u32.add s32.s32.s32.add"), 3)
        yield from _words(forms([f"vset{count}"], "u32.u32 s32.s32", "lt ne"), 3)
    yield from _words(forms("vadd vsub vabsdiff vmin", "u32.u32.u32 s32.s32.s32.sat"), 2)
    yield from _words("vshl.u32.u32.u32.clamp vshr.s32.s32.u32.wrap vset.s32.u32.lt", 2)
    yield from _words("vshl.u32.u32.u32.clamp.add vshr.u32.u32.u32.clamp.add vadd.s32.s32.s32.max", 3)


def _words(opcodes, count):
    return (instruction(opcode, "b32", "b32 " * count) for opcode in opcodes.split())


def bits():
    yield from same(forms("and or xor", "pred b16 b32 b64"), 2)
    yield from same(forms("not cnot", "b16 b32 b64") + " not.pred brev.b32 brev.b64", 1)
    for opcode in (forms("shl", "b16 b32 b64") + " " + forms("shr", INTEGERS)).split():
        yield instruction(opcode, opcode[4:], f"{opcode[4:]} count")
    for opcode in forms("shf", "l r", "clamp wrap", "b32").split():
        yield instruction(opcode, "b32", "b32 b32 count")
    for opcode in (forms("popc clz", "b32 b64") + " " + forms("bfind", "- shiftamt", INTEGERS[2:])).split():
        yield instruction(opcode, "b32", opcode[-3:])
    for kind in INTEGERS[2:]:
        yield instruction(f"bfe.{kind}", kind, f"{kind} lane lane")
    for kind in ("b32", "b64"):
        yield instruction(f"bfi.{kind}", kind, f"{kind} {kind} lane lane")
    yield Case(
        "bfe beyond the top",
        "and.b32 r0, a1, 255; and.b32 r1, a2, 255; bfe.s32 d0, a0, r0, r1;",
        "b32",
        "b32 count count",
    )
    for mode in ("clamp", "wrap"):
        yield instruction(f"bmsk.{mode}.b32", "b32", "count count")
        yield from (instruction(f"szext.{mode}.{kind}", kind, f"{kind} count") for kind in ("s32", "u32"))
    yield from _words(forms("prmt.b32", "- f4e b4e rc8 ecl ecr rc16"), 3)
    for truth in (0x1A, 0x96, 0xE8):
        yield Case(f"lop3 {truth}", f"lop3.b32 d0, a0, a1, a2, {truth};", "b32", "b32 b32 b32")
    yield Case("fns", "sub.s32 r0, a2, 3; fns.b32 d0, a0, a1, r0;", "b32", "b32 lane lane")
    yield Case("pack", "mov.b32 r0, {a0, a1}; mov.b64 d0, {r0, a2};", "b64", "b16 b16 b32")
    yield Case("unpack", "mov.b64 {d0, d1, d2, d3}, a0; mov.b64 {_, d4}, a0;", "b16 b16 b16 b16 b32", "b64")


def floats():
    yield from same(forms("add sub mul div", ROUNDINGS, "f32 ftz.f32 f64") + " add.sat.f32 mul.sat.f32", 2)
    yield from same(forms("fma", ROUNDINGS, "f32 ftz.f32 f64") + " fma.rn.sat.f32", 3)
    yield from same(forms("rcp sqrt", ROUNDINGS, "f32 ftz.f32 f64"), 1)
    yield from same(forms("abs neg", "f32 ftz.f32 f64"), 1)
    yield from same(forms("min max", "f32 ftz.f32 NaN.f32 xorsign.abs.f32 f64") + " copysign.f32 copysign.f64", 2)
    for opcode in forms("testp", "finite infinite number notanumber normal subnormal", "f32 f64").split():
        yield instruction(opcode, "pred", opcode[-3:])
    for kind in ("f32", "f64"):
        product_code = f".reg .{kind} x; mul.{kind} x, a0, a1; "
        yield Case(f"product then sum {kind}", product_code + f"add.{kind} d0, x, a2;", kind, f"{kind} " * 3)
        yield Case(f"product subtracted {kind}", product_code + f"sub.{kind} d0, a2, x;", kind, f"{kind} " * 3)
        code = f".reg .{kind} x, y; mul.{kind} x, a0, a1; mul.{kind} y, a1, a0; sub.{kind} d0, x, y;"
        yield Case(f"a product less itself {kind}", code, kind, f"{kind} " * 2)
        code = f".reg .{kind} x, y; mul.{kind} x, a0, a1; mul.{kind} y, a2, a3; add.{kind} d0, x, y;"
        yield Case(f"sum of two products {kind}", code, kind, f"{kind} " * 4)
        code = product_code + f"add.{kind} d0, x, a2; sub.{kind} d1, a3, x;"
        yield Case(f"product in two sums {kind}", code, f"{kind} " * 2, f"{kind} " * 4)
        code = product_code + f"add.{kind} d0, x, a2; mov.{kind} d1, x;"
        yield Case(f"product summed and kept {kind}", code, f"{kind} " * 2, f"{kind} " * 3)


def approximations():
    yield from same(forms("div", "approx full", "f32 ftz.f32"), 2, relative=2**-21, absolute=2**-148)
    yield from same(forms("rcp sqrt rsqrt ex2", "approx", "f32 ftz.f32"), 1, relative=2**-21, absolute=2**-148)
    yield from same("lg2.approx.f32 lg2.approx.ftz.f32", 1, relative=2**-21, absolute=2**-21)
    yield from same("rcp.approx.ftz.f64 rsqrt.approx.ftz.f64 rsqrt.approx.f64", 1, relative=2**-19)
    yield from same("tanh.approx.f32", 1, relative=2**-11)
    yield from same("ex2.approx.f16 tanh.approx.f16", 1, relative=2**-9, absolute=2**-24)
    yield from same("ex2.approx.ftz.bf16 tanh.approx.bf16", 1, relative=2**-6)
    for op in ("sin", "cos"):
        # The error is only bounded near zero.
        code = f"abs.f32 d0, a0; setp.gt.f32 p0, d0, 11.0; selp.f32 d0, 1.0, a0, p0; {op}.approx.f32 d0, d0;"
        yield Case(op, code, "f32", "f32", absolute=2**-19)


def halves():
    yield from same(forms("add sub mul min max", HALVES), 2)
    yield from same(forms("add mul", "ftz sat", "f16") + " " + forms("min max", "NaN xorsign.abs", "f16 bf16"), 2)
    yield from same(forms("fma.rn", "- relu", HALVES) + " fma.rn.ftz.f16 fma.rn.sat.f16", 3)
    yield from same(forms("abs neg", HALVES), 1)
    for kind in HALVES:
        code = f".reg .b{32 if 'x2' in kind else 16} x; mul.{kind} x, a0, a1; add.{kind} d0, x, a2;"
        yield Case(f"product then sum {kind}", code, kind, f"{kind} " * 3)


def comparisons():
    relations = "eq ne lt le gt ge"
    unordered = f"{relations} equ neu ltu leu gtu geu num nan"
    opcodes = [forms("setp", relations, INTEGERS), forms("setp", "lo ls hi hs", "u32"), "setp.lt.ftz.f32"]
    for opcode in " ".join([*opcodes, forms("setp", unordered, "f32 f64 f16 bf16")]).split():
        kind = opcode.rpartition(".")[2]
        yield instruction(opcode, "pred", f"{kind} {kind}")
    for combine in ("and", "or", "xor"):
        yield Case(f"setp {combine}", f"setp.lt.{combine}.s32 d0|d1, a0, a1, !a2;", "pred pred", "s32 s32 pred")
    yield Case("setp of a pair", "setp.ltu.f16x2 d0|d1, a0, a1;", "pred pred", "f16x2 f16x2")
    for types in ("u32.s32", "f32.u64", "s32.f32", "f32.f64", "f16.f16", "f16.f32", "f16x2.f16x2", "u32.bf16x2"):
        to, source = types.split(".")
        yield instruction(f"set.le.{types}", to, f"{source} {source}")
    for kind in ("b16", "b64", "f32"):
        yield instruction(f"selp.{kind}", kind, f"{kind} {kind} pred")
    for opcode in ("slct.b32.s32", "slct.b32.f32", "slct.ftz.b32.f32"):
        yield instruction(opcode, "b32", f"b32 b32 {opcode[-3:]}")


def conversions():
    whole, to_integral = ["s8", "u8", *INTEGERS], "rni rzi rmi rpi"
    opcodes = [
        forms("cvt", whole, whole),
        forms("cvt.sat", "s8 u8 s16 u16", "s32 u32 s64") + " cvt.sat.u32.s32 cvt.sat.s32.u32 cvt.sat.u64.s64",
        forms("cvt", ROUNDINGS, "f16 f32 f64 bf16", "s32 u32 s64 u64") + " cvt.rn.f32.s8 cvt.rn.f16.u16",
        forms("cvt", to_integral, INTEGERS[2:], "f32 f64") + " cvt.rpi.ftz.s32.f32",
        forms("cvt.rzi cvt.rni", whole[:4], "f32 f64 f16") + " " + forms("cvt.rzi", INTEGERS[2:], "f16 bf16"),
        forms("cvt", to_integral, "f32.f32 f64.f64 f16.f16 bf16.bf16"),
        forms("cvt", ROUNDINGS, "f32.f64 f16.f32 f16.f64 bf16.f32 bf16.f64"),
        forms("cvt", "f64.f32 ftz.f64.f32 f32.f16 f64.f16 f32.bf16 rn.ftz.f32.f64 rn.bf16.f16 rn.f16.bf16"),
        forms("cvt", "sat.f32.f32 ftz.f32.f32 sat.f64.f64 rn.sat.f16.f32 rn.ftz.f16.f32"),
        forms("cvt.rn", "relu satfinite", "f16.f32 bf16.f32") + " " + forms("cvt", "rna rn rz", "tf32.f32"),
        forms("cvt.rn.f16x2", "e4m3x2 e5m2x2") + " " + forms("cvt.rn.satfinite", "e4m3x2 e5m2x2", "f16x2"),
    ]
    for opcode in " ".join(opcodes).split():
        yield instruction(opcode, *opcode.split(".")[-2:])
    for to in ("f16x2", "bf16x2", "satfinite.e4m3x2", "satfinite.e5m2x2"):
        yield instruction(f"cvt.rn.{to}.f32", to.rpartition(".")[2], "f32 f32")
    yield from _words("cvt.pack.sat.s16.s32 cvt.pack.sat.u16.s32", 2)
    yield from _words(forms("cvt.pack.sat", "s8 u8 u4 s2", "s32.b32"), 3)
