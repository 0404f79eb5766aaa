"""Finishes. Its kernels need the linker: for a grid-wide sync, for CUDA C++, and for debug info."""

import numpy as np
from numba import cuda

np.row_stack = np.vstack  # numba-cuda 0.30 needs this name, which NumPy 2.5 dropped

TRIPLE = cuda.CUSource('extern "C" __device__ int triple(int* out, int x) { *out = 3 * x; return 0; }')
triple = cuda.declare_device("triple", "int32(int32)", link=TRIPLE)


@cuda.jit
def rotate(values, turns):
    for _ in range(turns):
        neighbour = values[(cuda.grid(1) + 1) % values.size]
        cuda.cg.this_grid().sync()
        values[cuda.grid(1)] = triple(neighbour)
        cuda.cg.this_grid().sync()


@cuda.jit(device=True, debug=True, opt=False)
def halved(value):
    while value > 100:
        value //= 2
    return value


@cuda.jit(debug=True, opt=False)
def shrink(values, turns):
    values[cuda.grid(1)] = halved(values[cuda.grid(1)] + turns)


if __name__ == "__main__":
    values = cuda.to_device(np.arange(128, dtype=np.int32))
    rotate[4, 32](values, 3)
    shrink[4, 32](values, 3)
    print(values.copy_to_host().tolist(), cuda.reduce(lambda a, b: a + b)(values))
