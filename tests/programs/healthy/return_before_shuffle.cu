#include <cstdio>

__global__ void warp_total(const int *values, int *total) {
    __shared__ int parts[2];
    int value = values[threadIdx.x];
    if (threadIdx.x % 2) {
        if (values[threadIdx.x + 64] < 0) return;
        value += values[threadIdx.x + 128];
    }
    for (int step = 16; step; step /= 2) value += __shfl_down_sync(0xffffffff, value, step);
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x == 0) *total = parts[0] + parts[1];
}

int main() {
    int ones[192], *values, total;
    for (int &each : ones) each = 1;
    cudaMalloc(&values, sizeof ones + sizeof total);
    cudaMemcpy(values, ones, sizeof ones, cudaMemcpyHostToDevice);
    warp_total<<<1, 64>>>(values, values + 192);
    cudaMemcpy(&total, values + 192, sizeof total, cudaMemcpyDeviceToHost);
    printf("%d\n", total);
}
