"""The families that use memory, or in which threads work together."""

from itertools import product

from .arithmetic import forms
from .case import Case, register_type
from .values import numbers

_BYTES = numbers("B", 8192, 0, 256)
_OWN = {
    "global": "mad.wide.u32 l0, row, 16, data;",
    "shared": "mov.u64 l0, tile; mad.wide.u32 l0, t, 16, l0;",
    "local": ".local .align 16 .b8 own[64]; mov.u64 l0, own; and.b32 r0, t, 3; mad.wide.u32 l0, r0, 16, l0;",
}
_HALVES_APART = "setp.lt.u32 p0, lane, 12; selp.b32 r0, 0xFFF, 0xFFFFF000, p0;"


def memory():
    for space, generic in product(_OWN, (False, True)):
        start = _OWN[space] + (f"cvta.{space}.u64 l0, l0;" if generic else "")
        where = "" if generic else f".{space}"
        code = (
            f"{start} st{where}.v2.b64 [l0], {{a0, a1}}; st{where}.u8 [l0+9], t; ld{where}.s8 d0, [l0+3];"
            f"ld{where}.s16 d1, [l0+6]; ld{where}.v2.u16 {{d2, d3}}, [l0+8]; ld{where}.v4.u32 {{r0, r1, r2, d4}}, [l0];"
        )
        yield Case(f"{space}{' generic' * generic}", code, "b32 b64 b16 b16 b32", "b64 b64")
        tests = "".join(f"isspacep.{each} d{index}, l0;" for index, each in enumerate([*_OWN, "const"]))
        if generic:
            yield Case(f"isspacep {space}", start + tests, "pred pred pred pred")
    for name, index in {"scattered": "mul.lo.u32 r0, t, 37;", "the same": "shr.u32 r0, t, 5;"}.items():
        code = f"{index} mad.wide.u32 l0, r0, 4, data; ld.global.nc.u32 d0, [l0]; ld.volatile.u8 d1, [l0+1];"
        yield Case(f"loads {name}", code, "b32 b32", data=_BYTES)
    code = "mov.b32 d0, 7; and.b32 r0, t, 5; setp.eq.u32 p0, r0, 0; mad.wide.u32 l0, t, 4, data; @p0 ld.u32 d0, [l0];"
    yield Case("guarded load", code, "b32", data=_BYTES)


def atomics():
    opcodes = [
        forms("add", "u32 u64 f32 f64 noftz.f16 noftz.bf16 noftz.f16x2 noftz.bf16x2"),
        forms("min max", "s32 u32 s64 u64"),
        forms("and or xor exch cas", "b32 b64") + " inc.u32 dec.u32 cas.b16",
    ]
    for opcode, space in product(" ".join(opcodes).split(), ("global", "shared")):
        kind = opcode.rpartition(".")[2]
        plain, swaps = register_type(kind), opcode.startswith("cas")
        code = (
            f"{_OWN[space]} st.{space}.{plain} [l0], a0; atom.{space}.{opcode} d0, [l0], a1{', a2' * swaps};"
            f"ld.volatile.{space}.{plain} d1, [l0];"
        )
        yield Case(f"atom.{space}.{opcode}", code, f"{kind} {kind}", f"{kind} " * (2 + swaps))
    code = "and.b32 r0, t, 3; mad.wide.u32 l0, r0, 4, data; red.add.u32 [l0], t; bar.sync 0; ld.u32 d0, [l0];"
    yield Case("contended", code, "b32", block=128)
    code = "red.global.add.v2.f32 [l0], {a0, a1}; atom.global.add.v2.f32 {d0, d1}, [l0], {a1, a1};"
    yield Case("vector", _OWN["global"] + code, "f32 f32", "f32 f32")
    code = ".reg .b128 x, y; mov.b128 x, {a0, a1}; atom.exch.b128 y, [l0], x; atom.cas.b128 y, [l0], x, y;"
    yield Case("128 bits", _OWN["global"] + code + "mov.b128 {d0, d1}, y;", "b64 b64", "b64 b64")


def warps():
    for mode, limits in product(("up", "down", "bfly", "idx"), (0, 31, 0x1800, 0x181F, 0x1E1F)):
        code = f"shfl.sync.{mode}.b32 d0|d1, t, a0, {limits}, -1;"
        yield Case(f"shfl.{mode} {limits:#x}", code, "b32 pred", "count")
    for name, start in {"whole": "mov.b32 r0, -1;", "in two parts": _HALVES_APART}.items():
        for opcode in forms("vote.sync", "all any uni", "pred").split():
            code = f"{start} setp.lt.u32 p1, row, 44; {opcode} d0, p1, r0;"
            yield Case(f"{opcode} {name}", code, "pred", blocks=3)
        yield Case(f"ballot {name}", f"{start} vote.sync.ballot.b32 d0, !a0, r0;", "b32", "pred")
        for kind in ("b32", "b64"):
            code = f"{start} match.any.sync.{kind} d0, a0, r0; match.all.sync.{kind} d1|d2, a0, r0;"
            yield Case(f"match.{kind} {name}", code, "b32 b32 pred", f"{kind} {kind}")
        for opcode in (forms("add min max", "s32 u32") + " and.b32 or.b32 xor.b32").split():
            yield Case(f"redux.{opcode} {name}", f"{start} redux.sync.{opcode} d0, a0, r0;", "b32", "b32 b32")
    yield Case("elect", "elect.sync d0|d1, -1;", "b32 pred")
    code = "@p0 bra first; shfl.sync.bfly.b32 d0, t, 16, 31, -1; bra both; first: add.u32 r1, t, 100;"
    yield Case("shfl on two lines", f"{_HALVES_APART} {code} shfl.sync.bfly.b32 d0, r1, 16, 31, -1; both:", "b32")
    yield Case("a warp that is not full", "activemask.b32 d0; vote.sync.ballot.b32 d1, 1, -1;", "b32 b32", block=40)
    masks = "".join(f"mov.u32 d{index}, %lanemask_{name};" for index, name in enumerate(["eq", "lt", "le", "gt", "ge"]))
    yield Case("lane masks", masks, "b32 " * 5)


def barriers():
    post = "mov.u32 r0, tile; mad.lo.u32 r1, t, 4, r0; st.shared.u32 [r1], row;"
    fetch = "xor.b32 r1, t, 63; mad.lo.u32 r1, r1, 4, r0; ld.shared.u32 d0, [r1];"
    yield Case("bar.sync", f"{post} bar.sync 0; {fetch}", "b32", block=128, blocks=2)
    named = "shr.u32 r2, t, 6; add.u32 r2, r2, 1; barrier.sync r2, 64;"
    yield Case("named", f"{post} {named} {fetch}", "b32", block=128)
    code = f"{post} mov.b32 d0, 0; setp.lt.u32 p0, t, 32; @p0 bra waits; bar.arrive 3, 64; bra over;"
    yield Case("bar.arrive", f"{code} waits: bar.sync 3, 64; {fetch} over:", "b32", block=64)
    code = (
        "setp.lt.u32 p0, row, 100; bar.red.popc.u32 d0, 0, p0; bar.red.and.pred d1, 0, p0; bar.red.or.pred d2, 0, p0;"
    )
    yield Case("bar.red", code, "b32 pred pred", block=72, blocks=3)
    code = "setp.ge.u32 p0, t, 40; @p0 exit; bar.red.popc.u32 d0, 0, !p0;"
    yield Case("after exits", code, "b32", block=96)
    meet = "barrier.cluster.arrive; barrier.cluster.wait;"
    code = (
        f"{post} {meet} mov.u32 d1, %cluster_ctarank; mov.u32 d2, %clusterid.x; xor.b32 r2, d1, 1;"
        f"mapa.shared::cluster.u32 r1, r1, r2; ld.shared::cluster.u32 d0, [r1]; getctarank.shared::cluster.u32 d3, r1;"
        f"cvta.shared.u64 l0, tile; mapa.u64 l0, l0, r2; ld.u32 d4, [l0+8]; {meet}"
    )
    yield Case("cluster", code, "b32 " * 5, blocks=8, cluster=4)


def asynchronous():
    def with_barrier(count, code):
        start = f"mov.u32 r0, tile; setp.eq.u32 p0, t, 0; @p0 mbarrier.init.shared.b64 [r0], {count};"
        return f"{start} fence.proxy.async; bar.sync 0; {code}"

    wait = "again: mbarrier.try_wait.parity.shared.b64 p1, [r0], 0; @!p1 bra again;"
    own = "mad.lo.u32 r1, t, 16, r0; mad.wide.u32 l0, t, 16, data;"
    fetch = "ld.shared.v2.b64 {d0, d1}, [r1+128];"
    code = "mbarrier.arrive.shared.b64 l0, [r0]; bar.sync 0; mbarrier.test_wait.shared.b64 d0, [r0], l0; bar.sync 0;"
    code += "mbarrier.arrive_drop.shared.b64 l1, [r0]; bar.sync 0; mbarrier.test_wait.shared.b64 d1, [r0], l0;"
    code += "mbarrier.test_wait.parity.shared.b64 d2, [r0], 1;"
    yield Case("phases", with_barrier(64, code), "pred pred pred")
    code = "mov.b64 l0, 0; @p0 mbarrier.arrive.noComplete.shared.b64 l0, [r0], 3; mbarrier.pending_count.b64 r1, l0;"
    yield Case("pending_count", with_barrier(9, code + "selp.b32 d0, r1, 0, p0;"), "b32")
    for size, present in ((4, ""), (8, ""), (16, ""), (16, ", 5"), (16, ", 0")):
        code = (
            f"{own} st.shared.v2.b64 [r1+128], {{-1, -1}}; cp.async.ca.shared.global [r1+128], [l0], {size}{present};"
        )
        code += f"cp.async.commit_group; cp.async.wait_group 0; {fetch}"
        yield Case(f"cp.async {size}{present}", with_barrier(1, code), "b64 b64", data=_BYTES)
    code = f"{own} cp.async.cg.shared.global [r1+128], [l0], 16; cp.async.mbarrier.arrive.noinc.shared.b64 [r0];"
    yield Case("cp.async.mbarrier", with_barrier(32, code + wait + fetch), "b64 b64", data=_BYTES)
    inward = (
        f"{own} @p0 mbarrier.arrive.expect_tx.shared.b64 _, [r0], 512;"
        f"@p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [r0+128], [data], 512, [r0]; {wait}"
    )
    yield Case("cp.async.bulk", with_barrier(1, inward + fetch), "b64 b64", data=_BYTES)
    for opcode in (
        "cp.async.bulk.global.shared::cta.bulk_group",
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32",
    ):
        code = f"{inward} @p0 {opcode} [data+1024], [r0+128], 512; cp.async.bulk.commit_group;"
        code += "cp.async.bulk.wait_group 0; fence.proxy.async; bar.sync 0; ld.global.v2.b64 {d0, d1}, [l0+1024];"
        yield Case(opcode, with_barrier(1, code), "b64 b64", data=_BYTES)
