#include <cooperative_groups.h>

__global__ void __cluster_dims__(2, 1, 1) smooth(int *values, int rounds) {
    auto cluster = cooperative_groups::this_cluster();
    for (int round = 0; round < rounds + threadIdx.x / 32; ++round) {
        cluster.sync();
        values[threadIdx.x] += round;
        cluster.sync();
    }
    __syncthreads();
    values[threadIdx.x] *= 2;
}

int main() {
    int *words;
    cudaMalloc(&words, 64 * sizeof(int));
    cudaMemset(words, 0, 64 * sizeof(int));
    smooth<<<2, 64>>>(words, 4);
    cudaDeviceSynchronize();
}
