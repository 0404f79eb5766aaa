// A grid barrier without atomics: block 0 collects a flag from each block, and answers each with another.
__global__ void phases(volatile int *in, volatile int *out, int *sum) {
    int tid = threadIdx.x;
    for (int phase = 1; phase <= 3; phase++) {
        if (tid == 0) in[blockIdx.x] = phase;  // serves: collect
        if (blockIdx.x == 0) {  // serves: answer
            if (tid < gridDim.x) {  // serves: collect
                while (in[tid] != phase) {}  // waits: collect
            }
            __syncthreads();  // serves: collect answer
            // return if: tid > 1
            if (tid < gridDim.x) out[tid] = phase;  // serves: answer
        }
        if (tid == 0) {
            while (out[blockIdx.x] != phase) {}  // waits: answer
            atomicAdd(sum, phase);
        }
        __syncthreads();
    }
}

int main() {
    int *in, *out, *sum;
    cudaMalloc(&in, 64 * sizeof(int));
    cudaMalloc(&out, 64 * sizeof(int));
    cudaMalloc(&sum, sizeof(int));
    cudaMemset(in, 0, 64 * sizeof(int));
    cudaMemset(out, 0, 64 * sizeof(int));
    cudaMemset(sum, 0, sizeof(int));
    phases<<<4, 32>>>(in, out, sum);
    int h;
    cudaMemcpy(&h, sum, sizeof h, cudaMemcpyDeviceToHost);
    return h != 24;
}
