// Blocks fetch chunks from a shared counter until the work runs out.
__global__ void process(int *next, int *out, int n, int chunk) {
    __shared__ int start;
    while (true) {  // waits: fetch
        if (threadIdx.x == 0) {  // serves: fetch
            start = atomicAdd(next, chunk);  // serves: fetch
        }
        __syncthreads();
        int begin = start;
        __syncthreads();
        if (begin >= n) break;  // waits: fetch
        int i = threadIdx.x;
        while (i < chunk) {  // waits: stride
            out[(begin + i) % n] = 1;
            i += blockDim.x;  // serves: stride
        }
    }
}

int main() {
    int *next, *out;
    cudaMalloc(&next, sizeof(int));
    cudaMalloc(&out, 500 * sizeof(int));
    cudaMemset(next, 0, sizeof(int));
    int chunk = 100;
    process<<<2, 32>>>(next, out, 500, chunk);
    int h;
    cudaMemcpy(&h, out + 499, sizeof h, cudaMemcpyDeviceToHost);
    return h != 1;
}
