// Threads push nodes on lists under one lock in shared memory, and a second kernel walks the lists.
struct Node {
    int value;
    int next;
};

__global__ void build(Node *nodes, volatile int *heads) {
    __shared__ int mutex;
    if (threadIdx.x == 0) mutex = 0;  // serves: mutex
    __syncthreads();
    int id = threadIdx.x;
    int bucket = id % 4;
    while (atomicCAS(&mutex, 0, 1) == 1) {}  // waits: mutex
    // return if: id % 8 == 7
    nodes[id].value = id;
    nodes[id].next = heads[bucket];  // serves: walk
    heads[bucket] = id;  // serves: walk
    __threadfence_block();
    atomicExch(&mutex, 0);  // serves: mutex
}

__global__ void walk(const Node *nodes, const int *heads, int *sums) {
    int sum = 0;
    int at = heads[threadIdx.x];
    while (at != -1) {  // waits: walk
        sum += nodes[at].value;
        at = nodes[at].next;  // serves: walk
    }
    sums[threadIdx.x] = sum;
}

int main() {
    Node *nodes;
    int *heads, *sums;
    cudaMalloc(&nodes, 64 * sizeof(Node));
    cudaMalloc(&heads, 64 * sizeof(int));
    cudaMalloc(&sums, 4 * sizeof(int));
    cudaMemset(heads, 0xff, 64 * sizeof(int));  // serves: walk
    build<<<1, 32>>>(nodes, heads);
    walk<<<1, 4>>>(nodes, heads, sums);
    int h;
    cudaMemcpy(&h, sums, sizeof h, cudaMemcpyDeviceToHost);
    return h != 112;
}
