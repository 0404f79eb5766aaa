#include <cstdio>

__device__ unsigned arrived;

__global__ void meet() {
    atomicAdd(&arrived, 1);
    while (*(volatile unsigned *)&arrived != gridDim.x) {}
}

int main() {
    meet<<<4, 1>>>();
    meet<<<4, 1>>>();
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
