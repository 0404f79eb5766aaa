__device__ void await(volatile int *flag) { while (*flag == 0) {} }
__device__ void take(int *flags, int index) { await(flags + index); }

__global__ void stages(int *flags) {
    flags[0] = flags[1] = flags[3] = 1;
    take(flags, 0);
    for (int stage = 1; stage < 4; ++stage) take(flags, stage);
}

int main() {
    int *words;
    cudaMalloc(&words, 64 * sizeof(int));
    cudaMemset(words, 0, 64 * sizeof(int));
    stages<<<1, 1>>>(words);
    cudaDeviceSynchronize();
}
