// A reusable barrier across the grid: the last block to arrive resets the count and flips the sense.
struct Barrier {
    unsigned count;
    volatile int sense;
};

__device__ void sync_blocks(Barrier *b, int &local) {
    __syncthreads();
    local = !local;  // serves: flip
    if (threadIdx.x == 0) {  // serves: flip
        __threadfence();
        unsigned position = atomicAdd(&b->count, 1);  // serves: flip
        if (position == gridDim.x - 1) {  // serves: flip
            b->count = 0;  // serves: flip
            __threadfence();
            b->sense = local;  // serves: flip
        } else {
            while (b->sense != local) {}  // waits: flip
        }
    }
    __syncthreads();
}

__global__ void rotate(Barrier *b, volatile int *cells, int steps) {
    int local = 0;
    int value = blockIdx.x;
    for (int s = 0; s < steps; s++) {
        if (threadIdx.x == 0) cells[blockIdx.x] = value;
        sync_blocks(b, local);  // waits: flip
        value = cells[(blockIdx.x + 1) % gridDim.x];
        // return if: value == 0
        sync_blocks(b, local);  // waits: flip
    }
}

int main() {
    Barrier *b;
    int *cells;
    cudaMalloc(&b, sizeof(Barrier));
    cudaMalloc(&cells, 4 * sizeof(int));
    cudaMemset(b, 0, sizeof(Barrier));  // serves: flip
    rotate<<<4, 64>>>(b, cells, 3);
    int h;
    cudaMemcpy(&h, cells, sizeof h, cudaMemcpyDeviceToHost);
    return h != 2;
}
