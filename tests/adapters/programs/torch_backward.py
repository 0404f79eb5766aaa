"""A training loop under a progress bar. Its backward pass, on autograd's thread, waits for a flag that stays down."""

import sys

import torch
import triton
import triton.language as tl
from tqdm import trange


@triton.jit
def double_when_ready(gradient, out, ready):
    while tl.load(ready, volatile=True) == 0:  # stuck
        pass
    tl.store(out + tl.program_id(0), 2 * tl.load(gradient + tl.program_id(0)))


class Double(torch.autograd.Function):
    @staticmethod
    def forward(context, values):
        return 2 * values

    @staticmethod
    def backward(context, gradient):
        out = torch.empty(4, device="cuda")
        double_when_ready[(4,)](gradient.contiguous(), out, ready)
        print(out.tolist())
        return out


ready = torch.tensor([int("repaired" in sys.argv)], dtype=torch.int32, device="cuda")
weights = torch.ones(4, device="cuda", requires_grad=True)
for _ in trange(2):
    Double.apply(weights).sum().backward()
print(weights.grad.tolist())
