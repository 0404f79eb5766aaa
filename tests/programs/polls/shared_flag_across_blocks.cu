#include <cstdio>

__global__ void follow() {
    __shared__ volatile int ready;
    if (threadIdx.x == 0) ready = 0;
    __syncthreads();
    if (blockIdx.x == 0) ready = 1;
    while (!ready) {}
}

int main() {
    follow<<<2, 32>>>();
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
