#include <cstdio>

__global__ void meet(unsigned *arrived) {
    atomicInc(arrived, gridDim.x - 1);
    while (*(volatile unsigned *)arrived != gridDim.x) {}
}

int main() {
    unsigned *arrived;
    cudaMalloc(&arrived, sizeof(unsigned));
    cudaMemset(arrived, 0, sizeof(unsigned));
    meet<<<4, 1>>>(arrived);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
