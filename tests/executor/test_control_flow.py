"""Random tangles of branches, with loops that have several entries, against a thread-by-thread evaluation."""

import random

import numpy as np
import pytest
from differential.case import HEADER
from executor_support import Device

from cudadbg._probe.rewrite import probe_module

THREADS, REGISTERS, BLOCKS, FUEL = 80, 6, 12, 40
WORD = 0xFFFFFFFF


def tangle(seed):
    """For each block: three registers, a bit to test, and where to go. Block BLOCKS is the end."""
    pick = random.Random(seed).randrange
    return [(*(pick(REGISTERS) for _ in range(3)), pick(8), pick(BLOCKS + 1), pick(BLOCKS)) for _ in range(BLOCKS)]


def as_ptx(blocks):
    lines = [
        f".entry k(.param .u64 out) {{ .reg .b32 r<{REGISTERS}>, x, fuel; .reg .b64 l; .reg .pred p; mov.u32 fuel, 0;",
        *(f"mov.u32 r{index}, {'%tid.x' if index % 2 else index};" for index in range(REGISTERS)),
    ]
    for number, (to, a, b, bit, taken, other) in enumerate(blocks):
        lines += [
            f"B{number}: mad.lo.u32 r{to}, r{a}, 13, r{b}; add.u32 fuel, fuel, 1; setp.ge.u32 p, fuel, {FUEL};",
            f"@p bra B{BLOCKS}; and.b32 x, r{to}, {1 << bit}; setp.ne.u32 p, x, 0; @p bra B{taken};",
            f"@!p xor.b32 r{b}, r{b}, fuel; bra B{other};",
        ]
    lines += [f"B{BLOCKS}: bar.sync 0; ld.param.u64 l, [out]; mov.u32 x, %tid.x; mad.wide.u32 l, x, 8, l;"]
    return HEADER + "\n".join([*lines, "st.global.v2.u32 [l], {r0, r1}; ret; }"])


def evaluate(blocks, thread):
    r, at = [thread if index % 2 else index for index in range(REGISTERS)], 0
    for fuel in range(1, FUEL + 1):
        to, a, b, bit, taken, other = blocks[at]
        r[to] = r[a] * 13 + r[b] & WORD
        at = taken if r[to] >> bit & 1 else other
        if fuel == FUEL or at == BLOCKS:
            break
        if not r[to] >> bit & 1:
            r[b] ^= fuel
    return r[:2]


@pytest.mark.parametrize("seed", range(10))
def test_every_thread_takes_its_own_path(seed):
    blocks = tangle(seed)
    expected = [evaluate(blocks, thread) for thread in range(THREADS)]
    module = probe_module(as_ptx(blocks))
    for ptx in (module.plain_ptx, module.ptx):
        for schedule in ("independent", "lockstep"):
            device, out = Device(schedule), np.zeros((THREADS, 2), np.uint32)
            assert device.run(device.executor.load(ptx).kernel("k"), 1, THREADS, out)
            assert out.tolist() == expected


@pytest.mark.parametrize("threads", [40, 41])
def test_a_jump_table_sends_each_lane_to_its_case_and_traps_beyond_the_last(threads):
    ptx = f"""{HEADER}.entry k(.param .u64 out) {{ .reg .b32 i, x; .reg .b64 l;
        mov.u32 i, %tid.x; ld.param.u64 l, [out]; mad.wide.u32 l, i, 4, l;
        cases: .branchtargets {", ".join(f"C{case % 7}" for case in range(40))};
        brx.idx i, cases;
        {" ".join(f"C{case}: mov.u32 x, {10 * case}; bra done;" for case in range(7))}
        done: st.u32 [l], x; }}"""
    device, out = Device(), np.zeros(threads, np.int32)
    device.run(device.executor.load(ptx).kernel("k"), 1, threads, out)
    if threads == 40:
        assert out.tolist() == [case % 7 * 10 for case in range(40)]
    else:
        assert (device.executor.fault.kind, device.executor.fault.thread) == ("trap", (40, 0, 0))
