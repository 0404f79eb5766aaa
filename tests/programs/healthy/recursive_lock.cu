#include <cstdio>

__device__ __noinline__ int descend(int *locks, int level) {
    while (atomicCAS(&locks[level], 0, 1)) {}
    __nanosleep(20000);
    int below = level < 3 ? descend(locks, level + 1) : 0;
    atomicExch(&locks[level], 0);
    return below + 1;
}

__global__ void walk(int *locks, int rounds) {
    for (int round = 0; round < rounds; ++round) descend(locks, 0);
}

int main() {
    int *locks;
    cudaMalloc(&locks, 4 * sizeof(int));
    cudaMemset(locks, 0, 4 * sizeof(int));
    walk<<<2, 32>>>(locks, 100);
    puts(cudaGetErrorName(cudaDeviceSynchronize()));
}
