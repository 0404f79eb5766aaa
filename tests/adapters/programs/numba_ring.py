"""Blocks in a ring each wait for their neighbour's flag before they raise their own."""

import sys

import numpy as np
from numba import cuda

np.row_stack = np.vstack  # numba-cuda 0.30 needs this name, which NumPy 2.5 dropped


@cuda.jit
def pass_on(flags, received, repaired):
    me = cuda.blockIdx.x
    if repaired:
        cuda.atomic.exch(flags, me, me + 1)
    while cuda.atomic.add(flags, (me + 1) % cuda.gridDim.x, 0) == 0:  # stuck
        pass
    cuda.atomic.exch(flags, me, me + 1)
    received[me] = flags[(me + 1) % cuda.gridDim.x]


if __name__ == "__main__":
    flags, received = (cuda.to_device(np.zeros(4, np.int32)) for _ in range(2))
    pass_on[4, 1](flags, received, "repaired" in sys.argv)
    print(received.copy_to_host().tolist())
