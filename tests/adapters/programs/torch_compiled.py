"""A Triton kernel that waits for a flag that nobody raises, inside a function that torch.compile builds."""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def add_when_ready(values, ready):
    while tl.load(ready, volatile=True) == 0:  # stuck
        pass
    tl.store(values + tl.program_id(0), tl.load(values + tl.program_id(0)) + 1)


@torch.compile
def step(values, ready):
    shares = values.softmax(0)
    add_when_ready[(4,)](shares, ready)
    return shares * 2


ready = torch.tensor([int("repaired" in sys.argv)], dtype=torch.int32, device="cuda")
print(step(torch.arange(4.0, device="cuda"), ready).tolist())
