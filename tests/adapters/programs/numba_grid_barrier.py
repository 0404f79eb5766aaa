"""Reverses a vector in place, with a barrier across more blocks than the GPU holds at once."""

import sys

import numpy as np
from numba import cuda

np.row_stack = np.vstack  # numba-cuda 0.30 needs this name, which NumPy 2.5 dropped


@cuda.jit(cache=True)
def reverse(values, arrived):
    index = cuda.grid(1)
    mine = values[values.size - 1 - index]
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        cuda.atomic.add(arrived, 0, 1)
        while cuda.atomic.add(arrived, 0, 0) < cuda.gridDim.x:  # stuck
            pass
    cuda.syncthreads()
    values[index] = mine * 0.1 + 1


if __name__ == "__main__":
    blocks = 32 if "repaired" in sys.argv else 20000
    values, arrived = cuda.to_device(np.arange(blocks * 256, dtype=np.float32)), cuda.to_device(np.zeros(1, np.int32))
    reverse[blocks, 256](values, arrived)
    print(values.copy_to_host()[::97].tolist())
