"""Two blocks move money between the same two accounts, and take the accounts' locks in opposite orders."""

import sys

import cupy

SOURCE = r"""
__device__ void take(int* lock) {
    while (atomicCAS(lock, 0, 1) != 0) {}  // stuck
    __threadfence();
}

extern "C" __global__ void transfer(volatile int* balances, int* locks, int rounds, int repaired) {
    int from = blockIdx.x, to = 1 - from;
    int first = repaired ? min(from, to) : from;
    for (int round = 0; round < rounds; round++) {
        take(&locks[first]);
        take(&locks[1 - first]);  // stuck
        balances[from] = balances[from] - (from + 1);
        balances[to] = balances[to] + (from + 1);
        __threadfence();
        atomicExch(&locks[1 - first], 0);
        atomicExch(&locks[first], 0);
    }
}
"""

if __name__ == "__main__":
    balances, locks = cupy.zeros(2, "int32"), cupy.zeros(2, "int32")
    arguments = balances, locks, cupy.int32(20000), cupy.int32("repaired" in sys.argv)
    cupy.RawKernel(SOURCE, "transfer")((2,), (1,), arguments)
    print(balances.get().tolist())
