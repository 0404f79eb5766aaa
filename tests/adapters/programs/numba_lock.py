"""A histogram under a lock. A negative value leaves the kernel without unlocking."""

import sys

import numpy as np
from numba import cuda

np.row_stack = np.vstack  # numba-cuda 0.30 needs this name, which NumPy 2.5 dropped


@cuda.jit(device=True)
def take(lock):
    while cuda.atomic.cas(lock, 0, 0, 1) != 0:  # stuck
        pass
    cuda.threadfence()


@cuda.jit
def count(values, bins, lock, repaired):
    value = values[cuda.blockIdx.x]
    take(lock)  # stuck
    if value >= 0:
        bins[value % 8] += 1
    elif not repaired:
        return
    cuda.threadfence()
    cuda.atomic.exch(lock, 0, 0)


if __name__ == "__main__":
    values = cuda.to_device(np.arange(-100, 100, dtype=np.int32))
    bins, lock = (cuda.to_device(np.zeros(size, np.int32)) for size in (8, 1))
    count[200, 1](values, bins, lock, "repaired" in sys.argv)
    print(bins.copy_to_host().tolist())
