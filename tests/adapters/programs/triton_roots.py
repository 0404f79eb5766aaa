"""Finds each node's root by following parents. Two nodes are each other's parent."""

import sys

import triton
import triton.language as tl


@triton.jit
def find_roots(parents, roots):
    node = tl.program_id(0)
    while tl.load(parents + node) != node:  # stuck
        node = tl.load(parents + node)  # stuck
    tl.store(roots + tl.program_id(0), node)


if __name__ == "__main__":
    import torch

    parents = torch.tensor([0, 0, 1, 2, 4 if "repaired" in sys.argv else 5, 4, 5, 3], dtype=torch.int32, device="cuda")
    roots = torch.empty_like(parents)
    find_roots[(8,)](parents, roots)
    print(roots.tolist())
