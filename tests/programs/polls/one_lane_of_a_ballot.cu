__global__ void gather(volatile int *ready) {
    if (threadIdx.x != 20) ready[threadIdx.x] = 1;
    while (__ballot_sync(0xffffffff, ready[31 - threadIdx.x] != 0) != 0xffffffff) {}
}

int main() {
    int *words;
    cudaMalloc(&words, 32 * sizeof(int));
    cudaMemset(words, 0, 32 * sizeof(int));
    gather<<<1, 32>>>(words);
    cudaDeviceSynchronize();
}
