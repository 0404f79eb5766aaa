#include <cstdio>

__global__ void collect(volatile int *done, int workers) {
    if (blockIdx.x > 0) {
        if (blockIdx.x != 3) done[blockIdx.x] = 1;
        return;
    }
    bool all;
    do {
        all = true;
        for (int worker = 1; worker < workers; ++worker) all &= done[worker] != 0;
    } while (!all);
}

int main() {
    int *done;
    cudaMalloc(&done, 6 * sizeof(int));
    cudaMemset(done, 0, 6 * sizeof(int));
    collect<<<6, 1>>>(done, 6);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
