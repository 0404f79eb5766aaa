"""Looks for a free slot in a full table, and marks the slots that it tries in another array of the same pool."""

import sys

import cupy

SOURCE = r"""
extern "C" __global__ void find_free(const int* table, int* tried) {
    for (int slot = threadIdx.x; table[slot]; slot = (slot + 1) % 8) tried[slot] = 1;  // stuck
}
"""

if __name__ == "__main__":
    cupy.empty(1 << 18, "int32")  # leaves the pool a block to share out
    table, tried = cupy.array([1] * 7 + [int("repaired" not in sys.argv)], "int32"), cupy.zeros(8, "int32")
    cupy.RawKernel(SOURCE, "find_free")((1,), (2,), (table, tried))
    print(tried.get().tolist())
