"""Five of the kernels, for Numba's CUDA simulator."""

import os

os.environ["NUMBA_ENABLE_CUDASIM"] = "1"

from numba import cuda, float32


@cuda.jit
def saxpy(x, y, n):
    i = cuda.grid(1)
    if i < n:
        y[i] = 0.5 * x[i] + y[i]


@cuda.jit
def transpose(x, y, n):
    tile = cuda.shared.array((32, 33), float32)
    across, down = cuda.threadIdx.x, cuda.threadIdx.y
    col, row = cuda.blockIdx.x * 32 + across, cuda.blockIdx.y * 32 + down
    for j in range(0, 32, 8):
        tile[down + j, across] = x[(row + j) * n + col]
    cuda.syncthreads()
    col, row = cuda.blockIdx.y * 32 + across, cuda.blockIdx.x * 32 + down
    for j in range(0, 32, 8):
        y[(row + j) * n + col] = tile[across, down + j]


@cuda.jit
def tree_sum(x, y, n):
    part = cuda.shared.array(256, float32)
    i, own = cuda.grid(1), cuda.threadIdx.x
    part[own] = x[i] if i < n else 0.0
    cuda.syncthreads()
    step = cuda.blockDim.x // 2
    while step:
        if own < step:
            part[own] += part[own + step]
        cuda.syncthreads()
        step //= 2
    if own == 0:
        y[cuda.blockIdx.x] = part[0]


@cuda.jit
def mandelbrot(x, y, n):
    col, row = cuda.grid(2)
    cr, ci, zr, zi, steps = 3.0 * col / n - 2.0, 3.0 * row / n - 1.5, 0.0, 0.0, 0
    while steps < 1000 and zr * zr + zi * zi < 4.0:
        zr, zi = zr * zr - zi * zi + cr, 2.0 * zr * zi + ci
        steps += 1
    y[row * n + col] = steps


@cuda.jit
def run_length(x, y, n):
    at = i = cuda.grid(1)
    length = 0
    while x[at] > 0.02:
        at = (at + 1) & (n - 1)
        length += 1
    y[i] = length


KERNELS = {
    "saxpy": saxpy,
    "transpose": transpose,
    "tree_sum": tree_sum,
    "mandelbrot": mandelbrot,
    "run_length": run_length,
}
