#include <cstdio>

__global__ void scan(volatile int *published) {
    if (blockIdx.x == 2) return;
    if (blockIdx.x > 0)
        while (!published[blockIdx.x - 1]) {}
    published[blockIdx.x] = 1;
}

int main() {
    int *published;
    cudaMalloc(&published, 6 * sizeof(int));
    cudaMemset(published, 0, 6 * sizeof(int));
    scan<<<6, 1>>>(published);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
