// Persistent workers expand a binary tree from a queue, until no task is pending.
struct Queue {
    int head;
    int tail;
    int pending;
    int items[64];
};

__global__ void workers(Queue *q, int *visited) {
    if (threadIdx.x != 0) return;
    volatile Queue *v = q;
    while (v->pending > 0) {  // waits: drain
        int h = v->head;  // waits: drain
        if (h >= v->tail || atomicCAS(&q->head, h, h + 1) != h) continue;  // waits: drain
        while (v->items[h] == 0) {}  // waits: item
        int node = v->items[h];
        atomicAdd(visited, 1);
        // return if: node == 5
        if (node < 8) {
            atomicAdd(&q->pending, 2);  // serves: drain
            int at = atomicAdd(&q->tail, 2);  // serves: drain item
            v->items[at] = 2 * node;  // serves: item
            v->items[at + 1] = 2 * node + 1;  // serves: item
        }
        __threadfence();
        atomicSub(&q->pending, 1);  // serves: drain
    }
}

int main() {
    Queue start = {};
    start.items[0] = 1;  // serves: item
    start.tail = 1;  // serves: drain item
    start.pending = 1;  // serves: drain
    Queue *q;
    int *visited;
    cudaMalloc(&q, sizeof start);
    cudaMalloc(&visited, sizeof(int));
    cudaMemcpy(q, &start, sizeof start, cudaMemcpyHostToDevice);
    cudaMemset(visited, 0, sizeof(int));
    workers<<<3, 32>>>(q, visited);
    int h;
    cudaMemcpy(&h, visited, sizeof h, cudaMemcpyDeviceToHost);
    return h != 15;
}
