__global__ void advance(int *arrived, int step) {
    if (step == 2 && blockIdx.x == 3) return;
    atomicAdd(arrived, 1);
    while (*(volatile int *)arrived < (step + 1) * gridDim.x) {}
}

int main() {
    int *words;
    cudaMalloc(&words, 1 * sizeof(int));
    cudaMemset(words, 0, 1 * sizeof(int));
    for (int step = 0; step < 6; ++step) advance<<<4, 1>>>(words, step);
    cudaDeviceSynchronize();
}
