#include <cstdio>

__global__ void align(int longest, int *done) {
    int period = longest - threadIdx.x, position = 0;
    do {
        if (++position == period) position = 0;
    } while (!__all_sync(7, position == 0));
    *done = 1;
}

int main() {
    int *done;
    cudaMalloc(&done, sizeof(int));
    cudaMemset(done, 0, sizeof(int));
    align<<<1, 3>>>(161, done);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
