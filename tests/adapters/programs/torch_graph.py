"""Replays a CUDA graph whose kernel waits for a flag that was lowered. The allocator uses expandable segments."""

import os
import sys

os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"

import torch
import triton
import triton.language as tl


@triton.jit
def count_when_ready(counts, ready):
    while tl.load(ready, volatile=True) == 0:  # stuck
        pass
    tl.atomic_add(counts + tl.program_id(0), 1)


counts, ready = (torch.ones(size, dtype=torch.int32, device="cuda") for size in (4, 1))
count_when_ready[(4,)](counts, ready)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    count_when_ready[(4,)](counts, ready)
graph.replay()
ready.fill_(int("repaired" in sys.argv))
graph.replay()
print(counts.tolist())
