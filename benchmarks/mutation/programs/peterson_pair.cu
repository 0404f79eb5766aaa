// Peterson's lock between two blocks.
__device__ volatile int wants[4];
__device__ volatile int victim;
__device__ volatile int shared_count;

__global__ void count_up(int rounds) {
    int me = blockIdx.x;  // serves: enter
    int other = 1 - me;  // serves: enter
    for (int r = 0; r < rounds; r++) {
        wants[me] = 1;
        victim = me;  // serves: enter
        __threadfence();
        while (wants[other] == 1 && victim == me) {}  // waits: enter
        shared_count = shared_count + 1;
        // return if: shared_count == 2
        __threadfence();
        wants[me] = 0;  // serves: enter
    }
}

int main() {
    count_up<<<2, 1>>>(4);
    int h;
    cudaMemcpyFromSymbol(&h, shared_count, sizeof h);
    return h != 8;
}
