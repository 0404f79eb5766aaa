"""Sums rows under a spin lock. A program whose row is all zeros returns early, and keeps the lock."""

import sys

import triton
import triton.language as tl


@triton.jit
def add_rows(rows, total, lock, WIDTH: tl.constexpr, REPAIRED: tl.constexpr):
    columns = tl.arange(0, WIDTH)
    row = tl.load(rows + tl.program_id(0) * WIDTH + columns)
    while tl.atomic_cas(lock, 0, 1) == 1:  # stuck
        pass
    if tl.max(row) == 0:
        if REPAIRED:
            tl.atomic_xchg(lock, 0)
        return
    tl.store(total + columns, tl.load(total + columns, volatile=True) + row)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


if __name__ == "__main__":
    import torch

    rows = torch.arange(64 * 128, dtype=torch.int32, device="cuda").view(64, 128)
    rows[::2] = 0
    total, lock = (torch.zeros(size, dtype=torch.int32, device="cuda") for size in (128, 1))
    add_rows[(64,)](rows, total, lock, 128, "repaired" in sys.argv)
    print(total.tolist())
