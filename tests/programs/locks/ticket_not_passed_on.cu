#include <cstdio>

__global__ void take_turns(int *next, volatile int *serving) {
    int ticket = atomicAdd(next, 1);
    while (*serving != ticket) {}
    if (ticket == 3) return;
    *serving = ticket + 1;
}

__global__ void unrelated(int *lock) {
    while (atomicCAS(lock, 0, 1) != 0) {}
    atomicExch(lock, 0);
}

int main() {
    int *next;
    cudaMalloc(&next, sizeof(int));
    cudaMemset(next, 0, sizeof(int));
    int *serving;
    cudaMalloc(&serving, sizeof(int));
    cudaMemset(serving, 0, sizeof(int));
    take_turns<<<8, 1>>>(next, serving);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
