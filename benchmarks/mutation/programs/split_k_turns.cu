// The slices of a split sum add to each output tile in a fixed order, with a turn counter for each tile.
__device__ int load_acquire(const int *p) {
    int value;
    asm volatile("ld.acquire.gpu.b32 %0, [%1];" : "=r"(value) : "l"(p) : "memory");
    return value;
}

__device__ void store_release(int *p, int value) {
    asm volatile("st.release.gpu.b32 [%0], %1;" ::"l"(p), "r"(value) : "memory");
}

__global__ void accumulate(volatile float *c, int *turns) {
    int tile = blockIdx.x;  // serves: turn
    int slice = blockIdx.y;  // serves: turn
    if (threadIdx.x == 0) {
        while (load_acquire(&turns[tile]) != slice) {}  // waits: turn
    }
    __syncthreads();
    // return if: slice == 1
    c[(tile * 32 + threadIdx.x) % 64] += 1.0f;
    __syncthreads();
    if (threadIdx.x == 0) {  // serves: turn
        int following = slice == gridDim.y - 1 ? 0 : slice + 1;  // serves: turn
        store_release(&turns[tile], following);  // serves: turn
    }
}

int main() {
    float *c;
    int *turns;
    cudaMalloc(&c, 64 * sizeof(float));
    cudaMalloc(&turns, 8 * sizeof(int));
    cudaMemset(c, 0, 64 * sizeof(float));
    cudaMemset(turns, 0, 8 * sizeof(int));  // serves: turn
    accumulate<<<dim3(2, 3), 32>>>(c, turns);
    accumulate<<<dim3(2, 3), 32>>>(c, turns);
    float h;
    cudaMemcpy(&h, c, sizeof h, cudaMemcpyDeviceToHost);
    return h != 6.0f;
}
