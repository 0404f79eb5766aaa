struct Node {
    volatile int next, waiting;
};

__global__ void queue_up(Node *nodes, int *tail) {
    int me = blockIdx.x + 1;
    for (int turn = 0; turn < 1; ++turn) {
        if (int before = atomicExch(tail, me)) {
            nodes[before].next = me;
            while (!nodes[me].waiting) {}
        }
    }
}

int main() {
    int *words;
    cudaMallocManaged(&words, 12 * sizeof(int));
    cudaMemset(words, 0, 12 * sizeof(int));
    queue_up<<<4, 1>>>((Node *)words, words + 10);
    cudaDeviceSynchronize();
}
