"""A chained scan. A program with nothing to add does not raise its flag, so the next one waits for ever."""

import sys

import triton
import triton.language as tl


@triton.jit
def scan(values, sums, ready, BLOCK: tl.constexpr, REPAIRED: tl.constexpr):
    me = tl.program_id(0)
    mine = tl.sum(tl.load(values + me * BLOCK + tl.arange(0, BLOCK)))
    before = 0.0
    if me > 0:
        while tl.atomic_add(ready + me - 1, 0) == 0:  # stuck
            pass
        before = tl.load(sums + me - 1, volatile=True)
    tl.store(sums + me, before + mine)
    if REPAIRED or mine != 0:
        tl.atomic_xchg(ready + me, 1)


if __name__ == "__main__":
    import torch

    torch.manual_seed(0)
    values = torch.randn(16, 128, device="cuda")
    values[5] = 0
    sums, ready = torch.zeros(16, device="cuda"), torch.zeros(16, dtype=torch.int32, device="cuda")
    scan[(16,)](values, sums, ready, 128, "repaired" in sys.argv)
    print(sums.tolist())
