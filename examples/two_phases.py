"""A home-made barrier across the grid works for a few blocks, and hangs for more than the card can hold."""

import numpy as np

import cudadbg

SOURCE = """\
__global__ void two_phases(volatile unsigned *arrived, float *data) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    data[i] = i;
    __syncthreads();
    if (threadIdx.x == 0) {
        atomicAdd((unsigned *)arrived, 1);
        while (*arrived < gridDim.x) {}
    }
    __syncthreads();
    data[i] *= 2;
}
"""

two_phases = cudadbg.compile(SOURCE).two_phases
data = np.zeros(20_000 * 256, np.float32)

two_phases[8, 256](np.zeros(1, np.uint32), data)
print(f"8 blocks finish: {data[:4]}. Now 20,000 blocks.\n", flush=True)
try:
    two_phases[20_000, 256](np.zeros(1, np.uint32), data)
except cudadbg.HangError as hang:
    print(hang.report)
else:
    raise SystemExit("The launch was expected to hang.")
