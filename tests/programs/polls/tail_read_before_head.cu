__global__ void drain(volatile int *head, volatile int *tail, int *items) {
    while (true) {
        if (*tail == *head) continue;
        int item = ((volatile int *)items)[*head % 8];
        *head = *head + 1;
        if (item < 0) break;
    }
}

int main() {
    int *words;
    cudaMalloc(&words, 16 * sizeof(int));
    cudaMemset(words, 0, 16 * sizeof(int));
    drain<<<1, 1>>>(words, words + 1, words + 8);
    cudaDeviceSynchronize();
}
