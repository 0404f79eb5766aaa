"""A template in a RawModule. Its named barrier counts on a warp that waits at another barrier."""

import sys

import cupy

SOURCE = r"""
template <int Expected>
__global__ void hand_over(const float* in, float* out) {
    __shared__ float staged[32];
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    if (warp == 0) staged[lane] = sqrtf(in[lane]);
    if (warp < 2) asm volatile("bar.sync 1, %0;" ::"n"(Expected) : "memory");  // stuck
    if (warp == 1) out[lane] = staged[31 - lane] / 3;
    __syncthreads();
}
"""

if __name__ == "__main__":
    name = "hand_over<64>" if "repaired" in sys.argv else "hand_over<96>"
    values, out = cupy.arange(32, dtype="float32"), cupy.zeros(32, "float32")
    cupy.RawModule(code=SOURCE, name_expressions=[name]).get_function(name)((1,), (128,), (values, out))
    print(out.get().tolist())
