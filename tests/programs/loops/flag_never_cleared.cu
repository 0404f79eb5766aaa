#include <cstdio>

__global__ void relax(int *levels) {
    __shared__ int changed;
    changed = 0;
    __syncthreads();
    do {
        if (levels[threadIdx.x] < 5) {
            ++levels[threadIdx.x];
            changed = 1;
        }
        __syncthreads();
    } while (changed);
}

int main() {
    int *levels;
    cudaMalloc(&levels, 64 * sizeof(int));
    cudaMemset(levels, 0, 64 * sizeof(int));
    relax<<<1, 64>>>(levels);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
