"""Centres a vector, with a barrier across more programs than the GPU holds at once. It runs on a side stream."""

import sys

import triton
import triton.language as tl


@triton.jit
def wait_for_all(arrived):
    tl.atomic_add(arrived, 1)
    while tl.load(arrived, volatile=True) < tl.num_programs(0):  # stuck
        pass


@triton.jit
def centre(values, total, arrived, BLOCK: tl.constexpr):
    places = values + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mine = tl.load(places)
    tl.atomic_add(total, tl.sum(mine))
    wait_for_all(arrived)
    tl.store(places, mine - tl.atomic_add(total, 0) // (tl.num_programs(0) * BLOCK))


if __name__ == "__main__":
    import torch

    programs = 32 if "repaired" in sys.argv else 20000
    with torch.cuda.stream(torch.cuda.Stream()):
        values = torch.arange(programs * 128, dtype=torch.int32, device="cuda") % 100
        total, arrived = (torch.zeros(1, dtype=torch.int32, device="cuda") for _ in range(2))
        centre[(programs,)](values, total, arrived, 128)
        print(values[:200].tolist())
