__global__ void both(volatile int *a, volatile int *b, volatile int *stop) {
    *a = 1;
    while ((!*a || !*b) && !*stop) {}
}

int main() {
    int *words;
    cudaMalloc(&words, 16 * sizeof(int));
    cudaMemset(words, 0, 16 * sizeof(int));
    both<<<1, 1>>>(words, words + 1, words + 2);
    cudaDeviceSynchronize();
}
