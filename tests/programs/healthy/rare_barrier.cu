#include <cstdio>

__global__ void release_late(unsigned x) {
    __shared__ volatile int released;
    released = 0;
    __syncthreads();
    if (threadIdx.x >= 32) {
        __syncthreads();
        released = 1;
        return;
    }
    while (!released && !threadIdx.x) {
        if ((++x & 0x3fffff) == 0) __syncthreads();
    }
}

int main() {
    release_late<<<1, 33>>>(0);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
