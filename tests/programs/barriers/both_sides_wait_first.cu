#include <cstdio>

__global__ void exchange(int rounds) {
    for (int round = 0; round < rounds; ++round) {
        if (threadIdx.x < 32) {
            asm volatile("bar.sync 1, 64;");
            asm volatile("bar.arrive 2, 64;");
        } else {
            asm volatile("bar.sync 2, 64;");
            asm volatile("bar.arrive 1, 64;");
        }
    }
}

int main() {
    exchange<<<1, 64>>>(4);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
