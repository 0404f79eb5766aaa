#include <cstdio>

__global__ void count_up(int *lock, volatile int *count) {
    do {
        while (*(volatile int *)lock) {}
    } while (atomicCAS(lock, 0, 1));
    *count += 1;
    __threadfence();
    atomicExch(lock, 0);
}

int main() {
    int *words, count;
    cudaMalloc(&words, 2 * sizeof(int));
    cudaMemset(words, 0, 2 * sizeof(int));
    count_up<<<1, 32>>>(words, words + 1);
    cudaMemcpy(&count, words + 1, sizeof count, cudaMemcpyDeviceToHost);
    printf("%d\n", count);
}
