// Two-level maximum of a layer's activations, used to pick a quantisation scale.
#include <stdio.h>

__device__ __noinline__ int lanes_max(unsigned mask, int v, int width)
{
    for (int d = width >> 1; d; d >>= 1)
        v = max(v, __shfl_xor_sync(mask, v, d));
    return v;
}

__global__ void peak(int *scaled)
{
    __shared__ int per_warp[32], top;
    int warps = blockDim.x >> 5;
    int x = threadIdx.x * 29 % 251;
    int m = lanes_max(0xffffffffu, x, 32);
    if ((threadIdx.x & 31) == 0) per_warp[threadIdx.x >> 5] = m;
    __syncthreads();
    if (threadIdx.x < warps) {
        unsigned mask = (1u << warps) - 1;
        m = lanes_max(mask, per_warp[threadIdx.x], warps);
        if (threadIdx.x == 0) top = m;
    }
    __syncthreads();
    scaled[threadIdx.x] = top - x;
}

int main(void)
{
    int first, *scaled;
    cudaMalloc(&scaled, 256 * sizeof(int));
    peak<<<1, 256>>>(scaled);
    cudaMemcpy(&first, scaled, sizeof first, cudaMemcpyDeviceToHost);
    printf("%d\n", first);
    return 0;
}
