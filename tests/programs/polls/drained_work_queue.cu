#include <cstdio>

struct Work {
    int head, tail, pending;
};

__global__ void work(volatile Work *queue, int *results) {
    while (queue->pending > 0) {
        int at = queue->head;
        if (at < queue->tail && atomicCAS((int *)&queue->head, at, at + 1) == at) {
            results[at] = at * at;
            if (at != 3) atomicSub((int *)&queue->pending, 1);
        }
    }
}

int main() {
    Work *queue;
    cudaMalloc(&queue, sizeof(Work));
    cudaMemset(queue, 0, sizeof(Work));
    int *results;
    cudaMalloc(&results, 8 * sizeof(int));
    cudaMemset(results, 0, 8 * sizeof(int));
    Work filled{0, 8, 8};
    cudaMemcpy(queue, &filled, sizeof filled, cudaMemcpyHostToDevice);
    work<<<2, 1>>>(queue, results);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
