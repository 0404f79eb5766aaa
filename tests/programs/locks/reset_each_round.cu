// A kernel frees the lock before each round. It is queued behind the hang, but is not what is missing.
__global__ void reset(int *lock) { *lock = 0; }

__global__ void tally(int *lock, volatile int *total) {
    if (threadIdx.x != 0) return;
    while (atomicCAS(lock, 0, 1) != 0) {}
    if (*total == 2) return;
    *total = *total + 1;
    __threadfence();
    atomicExch(lock, 0);
}

int main() {
    int *lock, *total;
    cudaMalloc(&lock, sizeof(int));
    cudaMalloc(&total, sizeof(int));
    cudaMemset(total, 0, sizeof(int));
    for (int round = 0; round < 3; round++) {
        reset<<<1, 1>>>(lock);
        tally<<<4, 32>>>(lock, total);
    }
    cudaDeviceSynchronize();
}
