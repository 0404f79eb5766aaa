"""Looks for a free slot in a full table, and marks the slots that it tries in another tensor of the same pool."""

import sys

import triton
import triton.language as tl


@triton.jit
def find_free(table, tried, SIZE: tl.constexpr):
    slot = tl.program_id(0)
    while tl.load(table + slot) != 0:  # stuck
        tl.store(tried + slot, 1)  # stuck
        slot = (slot + 1) % SIZE  # stuck


if __name__ == "__main__":
    import torch

    table = torch.tensor([1] * 7 + [int("repaired" not in sys.argv)], dtype=torch.int32, device="cuda")
    tried = torch.zeros_like(table)
    find_free[(2,)](table, tried, 8)
    print(tried.tolist())
