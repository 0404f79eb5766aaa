// Even blocks read a table and odd blocks update it. The state is the number of readers, or -1 for a writer.
__device__ int state;
__device__ volatile int table[2];
__device__ int torn;

__device__ void read_lock() {
    while (true) {  // waits: read
        int seen = atomicAdd(&state, 0);  // waits: read
        if (seen >= 0 && atomicCAS(&state, seen, seen + 1) == seen) break;  // waits: read
    }
    __threadfence();
}

__global__ void work(int rounds) {
    if (threadIdx.x > 0) return;
    for (int r = 0; r < rounds; r++) {
        if (blockIdx.x % 2 == 0) {
            read_lock();  // waits: read
            if (table[0] != table[1]) torn = 1;
            // return if: r == 0
            __threadfence();
            atomicSub(&state, 1);  // serves: write read
        } else {
            while (atomicCAS(&state, 0, -1) != 0) {}  // waits: write
            __threadfence();
            table[0] = r;
            // return if: r == 1
            table[1] = r;
            __threadfence();
            atomicExch(&state, 0);  // serves: read write
        }
    }
}

int main() {
    int unlocked = 0;  // serves: read write
    cudaMemcpyToSymbol(state, &unlocked, sizeof(int));
    work<<<4, 32>>>(3);
    int h;
    cudaMemcpyFromSymbol(&h, torn, sizeof(int));
    return h;
}
