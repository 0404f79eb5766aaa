#include <cstdio>

__device__ void lock(int *word) {
    do {
        while (*(volatile int *)word != 0) {}
    } while (atomicCAS(word, 0, 1) != 0);
}

__global__ void transfer(int *locks, int *holding) {
    int *first = &locks[blockIdx.x], *second = &locks[1 - blockIdx.x];
    lock(first);
    atomicAdd(holding, 1);
    while (*(volatile int *)holding < 2) {}
    lock(second);
    atomicExch(second, 0);
    atomicExch(first, 0);
}

int main() {
    int *locks;
    cudaMalloc(&locks, 2 * sizeof(int));
    cudaMemset(locks, 0, 2 * sizeof(int));
    int *holding;
    cudaMalloc(&holding, sizeof(int));
    cudaMemset(holding, 0, sizeof(int));
    transfer<<<2, 1>>>(locks, holding);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
