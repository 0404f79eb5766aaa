#include <cstdio>

__global__ void gather(volatile unsigned char *count, int blocks) {
    if (threadIdx.x == 0) *count = 255;
    while (*count < blocks) {}
}

int main() {
    unsigned char *count;
    cudaMalloc(&count, 4 * sizeof(unsigned char));
    cudaMemset(count, 0, 4 * sizeof(unsigned char));
    gather<<<1, 1>>>(count, 256);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
