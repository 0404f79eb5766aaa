// A worker leaves without counting its job off.
struct Queue {
    int head;
    int size;
    int outstanding;
};

__global__ void drain(Queue *queue, int *results) {
    if (threadIdx.x != 0) return;
    volatile Queue *q = queue;
    while (q->outstanding > 0) {
        if (q->head >= q->size) continue;
        int job = atomicAdd(&queue->head, 1);
        if (job < q->size) {
            results[job] = job * job;
            if (job == 5) return;
            atomicSub(&queue->outstanding, 1);
        }
    }
}

int main() {
    const int jobs = 12;
    Queue start = {0, jobs, 0};
    for (int j = 0; j < jobs; j++) start.outstanding += 1;
    Queue *queue;
    int *results;
    cudaMalloc(&queue, sizeof start);
    cudaMalloc(&results, 32 * sizeof(int));
    cudaMemcpyAsync(queue, &start, sizeof start, cudaMemcpyHostToDevice, 0);
    drain<<<3, 32>>>(queue, results);
    int h;
    cudaMemcpy(&h, results + 11, sizeof h, cudaMemcpyDeviceToHost);
    return h != 121;
}
