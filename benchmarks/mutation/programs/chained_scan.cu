// A prefix sum in one pass: each block waits for the total of the block before it.
__global__ void scan(int *out, volatile int *totals, volatile int *ready) {
    __shared__ int sum, before;
    int b = blockIdx.x;
    if (threadIdx.x == 0) sum = 0;
    __syncthreads();
    int mine = atomicAdd(&sum, 1);
    __syncthreads();
    if (threadIdx.x == 0) {
        before = 0;
        if (b > 0) {  // serves: previous
            while (ready[b - 1] == 0) {}  // waits: previous
            before = totals[b - 1];
        }
        // return if: before >= 128
        totals[b] = before + sum;
        __threadfence();
        ready[b] = 1;  // serves: previous
    }
    __syncthreads();
    out[b * blockDim.x + threadIdx.x] = before + mine;
}

int main() {
    int *out, *totals, *ready;
    cudaMalloc(&out, 5 * 64 * sizeof(int));
    cudaMalloc(&totals, 64 * sizeof(int));
    cudaMalloc(&ready, 64 * sizeof(int));
    cudaMemset(ready, 0, 64 * sizeof(int));
    scan<<<5, 64>>>(out, totals, ready);
    int total;
    cudaMemcpy(&total, totals + 4, sizeof total, cudaMemcpyDeviceToHost);
    return total != 320;
}
