// A scan with look-back. A first kernel marks the padding tile as complete.
enum { NOTHING = 0, PARTIAL = 1, COMPLETE = 2 };

__global__ void prepare(int *status, int tiles) {
    int i = threadIdx.x;
    if (i <= tiles) status[i] = i == 0 ? COMPLETE : NOTHING;  // serves: look
}

__global__ void scan(volatile int *status, volatile int *partial, volatile int *prefix, int *ticket) {
    if (threadIdx.x != 0) return;
    int tile = atomicAdd(ticket, 1) + 1;  // serves: look
    partial[tile] = 10;
    __threadfence();
    // return if: tile == 3
    status[tile] = PARTIAL;  // serves: look
    int sum = 0;
    for (int back = tile - 1; back >= 0; back--) {  // serves: look
        int state;
        while ((state = status[back]) == NOTHING) {}  // waits: look
        sum += state == COMPLETE ? prefix[back] : partial[back];
        if (state == COMPLETE) break;
    }
    prefix[tile] = sum + 10;
    __threadfence();
    status[tile] = COMPLETE;
}

int main() {
    constexpr int tiles = 6;
    int *status, *partial, *prefix, *ticket;
    cudaMalloc(&status, 64 * sizeof(int));
    cudaMalloc(&partial, 64 * sizeof(int));
    cudaMalloc(&prefix, 64 * sizeof(int));
    cudaMalloc(&ticket, sizeof(int));
    cudaMemset(prefix, 0, 64 * sizeof(int));
    int first = 0;  // serves: look
    cudaMemcpy(ticket, &first, sizeof first, cudaMemcpyHostToDevice);
    prepare<<<1, 32>>>(status, tiles);  // serves: look
    scan<<<tiles, 32>>>(status, partial, prefix, ticket);
    int h;
    cudaMemcpy(&h, prefix + tiles, sizeof h, cudaMemcpyDeviceToHost);
    return h != 60;
}
