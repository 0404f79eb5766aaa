__device__ volatile int turn = 0;
__global__ void ordered(int *log) {
    if (threadIdx.x == 0) {
        while (turn != blockIdx.x) {}
        log[blockIdx.x] += 1;
        __threadfence();
        turn = blockIdx.x + 1;
    }
}
int main() {
    int *d;
    cudaMalloc(&d, 1024 * sizeof(int));
    cudaMemset(d, 0, 1024 * sizeof(int));
    for (int it = 0; it < 2; it++) ordered<<<4, 32>>>(d);
    cudaDeviceSynchronize();
}
