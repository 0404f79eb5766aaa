// The host works out how many blocks will meet, with the wrong block size.
__device__ unsigned arrived;

__device__ void meet(unsigned blocks) {
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        atomicAdd(&arrived, 1);
        while (atomicAdd(&arrived, 0) < blocks) {}
    }
    __syncthreads();
}

__global__ void normalise(float *x, float *sum, int n, unsigned blocks) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;

    if (i < n) atomicAdd(sum, 1.0f);
    meet(blocks);
    if (i < n) x[i] = 1.0f / *(volatile float *)sum;
}

int main() {
    int n = 200;
    int threads = 64;
    int blocks = (n + threads - 1) / threads;
    unsigned expected = (n + 63) / 32;
    float *x, *sum;
    cudaMalloc(&x, n * sizeof(float));
    cudaMalloc(&sum, sizeof(float));
    cudaMemset(sum, 0, sizeof(float));
    unsigned zero = 0;
    cudaMemcpyToSymbol(arrived, &zero, sizeof zero);
    dim3 grid(blocks, 1);
    dim3 block(64, 1);
    normalise<<<grid, block>>>(x, sum, n, expected);
    float h;
    cudaMemcpy(&h, sum, sizeof h, cudaMemcpyDeviceToHost);
    return h != 200;
}
