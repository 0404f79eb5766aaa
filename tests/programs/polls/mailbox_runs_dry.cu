#include <cstdio>

__global__ void post(int *slot, int *sum) {
    if (blockIdx.x == 0) {
        for (int message = 1; message < 4; ++message)
            while (atomicCAS(slot, 0, message) != 0) {}
        return;
    }
    for (int taken = 0; taken < 4; ++taken) {
        int message;
        while ((message = atomicExch(slot, 0)) == 0) {}
        *sum += message;
    }
}

int main() {
    int *slot;
    cudaMalloc(&slot, sizeof(int));
    cudaMemset(slot, 0, sizeof(int));
    int *sum;
    cudaMalloc(&sum, sizeof(int));
    cudaMemset(sum, 0, sizeof(int));
    post<<<2, 1>>>(slot, sum);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
