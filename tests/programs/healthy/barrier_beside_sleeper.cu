#include <cstdio>

__global__ void rounds(volatile int *done) {
    if (threadIdx.x < 32) {
        do {
            __nanosleep(1000000);
        } while (!__syncthreads_or(0));
    } else {
        for (int round = 0; round < 900; ++round) __syncthreads_or(round == 899);
    }
    *done = 1;
}

int main() {
    int *done;
    cudaMalloc(&done, sizeof(int));
    cudaMemset(done, 0, sizeof(int));
    rounds<<<1, 64>>>(done);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
