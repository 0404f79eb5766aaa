"""Half of a warp shuffles with a full mask, while the other half waits at the block's barrier."""

import sys

import cupy

SOURCE = r"""
extern "C" __global__ void half_sums(const float* in, float* out, unsigned mask) {
    __shared__ float total;
    float value = in[threadIdx.x] * 0.1f;
    if (threadIdx.x < 16) {
        for (int step = 8; step; step /= 2) value += __shfl_down_sync(mask, value, step);  // stuck
        if (threadIdx.x == 0) total = value;
    }
    __syncthreads();
    out[threadIdx.x] = value / total;
}
"""

if __name__ == "__main__":
    values, out = cupy.arange(32, dtype="float32"), cupy.zeros(32, "float32")
    mask = cupy.uint32(0xFFFF if "repaired" in sys.argv else 0xFFFFFFFF)
    cupy.RawKernel(SOURCE, "half_sums")((1,), (32,), (values, out, mask))
    print(out.get()[[0, *range(16, 32)]].tolist())
