#include <cstdio>

__global__ void wait_and_count(volatile int *words) {
    while (words[0] == 0) atomicAdd((int *)&words[1], 1);
}

int main() {
    int *words;
    cudaMalloc(&words, 2 * sizeof(int));
    cudaMemset(words, 0, 2 * sizeof(int));
    wait_and_count<<<1, 4>>>(words);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
