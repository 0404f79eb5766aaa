__global__ void stage(volatile int *step, int mine) {
    while (*step < mine) {}
    *step = mine + 1;
}

int main() {
    int *words;
    cudaMalloc(&words, 1 * sizeof(int));
    cudaMemset(words, 0, 1 * sizeof(int));
    stage<<<1, 1>>>(words, 1);
    stage<<<1, 1>>>(words, 0);
    cudaDeviceSynchronize();
}
