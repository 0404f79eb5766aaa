// The lock starts as -1, which the first failed exchange turns into 1.
__global__ void tally(int *lock, volatile int *total) {
    if (threadIdx.x != 0) return;
    while (atomicExch(lock, 1) != 0) {}
    *total = *total + 1;
    __threadfence();
    atomicExch(lock, 0);
}

int main() {
    int *words;
    cudaMalloc(&words, 2 * sizeof(int));
    cudaMemset(words, 0xff, 2 * sizeof(int));
    tally<<<4, 32>>>(words, words + 1);
    cudaDeviceSynchronize();
}
