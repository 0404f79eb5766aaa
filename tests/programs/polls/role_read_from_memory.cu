__global__ void half(volatile int *flag, const int *role) {
    if (*role) *flag = 1;
    else while (*flag == 0) {}
}

int main() {
    int *words;
    cudaMalloc(&words, 3 * sizeof(int));
    cudaMemset(words, 0, 3 * sizeof(int));
    cudaMemset(words + 2, 1, 1);
    half<<<1, 1>>>(words, words + 1);
    half<<<1, 1>>>(words, words + 2);
    cudaDeviceSynchronize();
}
