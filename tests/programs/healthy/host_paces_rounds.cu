#include <cstdio>

#include <unistd.h>

__global__ void follow(volatile int *round, int rounds) {
#pragma unroll 1
    for (int next = 1; next <= rounds; ++next) {
        while (*round < next) {}
    }
}

int main() {
    volatile int *round;
    cudaHostAlloc((void **)&round, sizeof(int), cudaHostAllocMapped);
    *round = 0;
    follow<<<1, 1>>>(round, 2);
    cudaStreamQuery(0);
    usleep(1500000);
    *round = 2;
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
