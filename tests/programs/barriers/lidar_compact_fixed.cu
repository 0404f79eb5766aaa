// Counts the lidar returns that are nearer than a limit.
#include <cstdio>
#include <vector>

template <typename Pred>
__device__ void count_if(const float *range, int n, int *kept, Pred pred) {
    __shared__ int blockCount;
    if (threadIdx.x == 0) blockCount = 0;
    __syncthreads();
    const int lane = threadIdx.x % 32;
    int count = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i - lane < n; i += gridDim.x * blockDim.x) {
        int hits = i < n && pred(range[i]);
#pragma unroll
        for (int d = 1; d < 32; d *= 2) hits += __shfl_xor_sync(~0u, hits, d);
        count += hits;
    }
    if (lane == 0) atomicAdd(&blockCount, count);
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(kept, blockCount);
}

__global__ void near_returns(const float *range, int n, float limit, int *kept) {
    count_if(range, n, kept, [=](float r) { return r < limit; });
}

int main() {
    std::vector<float> range(150);
    for (int i = 0; i < 150; ++i) range[i] = i * 37 % 100;
    float *dRange;
    int kept, *dKept;
    cudaMalloc(&dRange, 150 * sizeof(float));
    cudaMalloc(&dKept, sizeof(int));
    cudaMemset(dKept, 0, sizeof(int));
    cudaMemcpy(dRange, range.data(), 150 * sizeof(float), cudaMemcpyHostToDevice);
    near_returns<<<2, 64>>>(dRange, 150, 40.f, dKept);
    cudaMemcpy(&kept, dKept, sizeof kept, cudaMemcpyDeviceToHost);
    printf("kept %d of 150\n", kept);
}
