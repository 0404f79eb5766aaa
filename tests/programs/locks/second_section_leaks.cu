__global__ void update(int *lock, volatile int *data) {
    while (atomicCAS(lock, 0, 1)) {}
    data[0] = 1;
    atomicExch(lock, 0);
    data[1] = 2;
    while (atomicCAS(lock, 0, 1)) {}
    if (data[3] == 0) return;
    data[4] = 1;
    atomicExch(lock, 0);
}

int main() {
    int *words;
    cudaMalloc(&words, 16 * sizeof(int));
    cudaMemset(words, 0, 16 * sizeof(int));
    update<<<2, 1>>>(words, words + 1);
    cudaDeviceSynchronize();
}
