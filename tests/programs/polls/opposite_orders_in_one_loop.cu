#include <cstdio>

__device__ void lock(int *word) {
    while (true) {
        if (*(volatile int *)word == 0 && atomicCAS(word, 0, 1) == 0) break;
    }
}

__device__ int locks[2], holding;

__global__ void transfer() {
    if (threadIdx.x % 32) return;
    int side = threadIdx.x / 32;
    lock(&locks[side]);
    atomicAdd(&holding, 1);
    while (*(volatile int *)&holding < 2) {}
    lock(&locks[1 - side]);
    atomicExch(&locks[1 - side], 0);
    atomicExch(&locks[side], 0);
}

int main() {
    transfer<<<1, 64>>>();
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
