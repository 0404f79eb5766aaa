#include <cstdio>

struct Queue {
    int size;
    volatile int *ready;
};

__global__ void drain(Queue *queue) {
    while (queue->ready[2] == 0) {}
}

int main() {
    int *ready;
    cudaMalloc(&ready, 4 * sizeof(int));
    cudaMemset(ready, 0, 4 * sizeof(int));
    Queue *queue;
    cudaMalloc(&queue, sizeof(Queue));
    cudaMemset(queue, 0, sizeof(Queue));
    Queue filled{4, ready};
    cudaMemcpy(queue, &filled, sizeof filled, cudaMemcpyHostToDevice);
    drain<<<1, 1>>>(queue);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
