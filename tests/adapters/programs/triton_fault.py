"""A gather with an index far outside its tensor, in a kernel that is autotuned."""

import torch
import triton
import triton.language as tl


@triton.jit
def fetch(values, index):
    return tl.load(values + index)  # faults


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (1, 2)], key=[])
@triton.jit
def gather(values, indices, out, count):
    for place in range(count):
        tl.store(out + place, fetch(values, tl.load(indices + place)))


values, out = torch.ones(2, 4, device="cuda")
for last in (3, 1 << 40):
    gather[(1,)](values, torch.tensor([0, 1, 2, last], device="cuda"), out, 4)
    print(out.tolist())
