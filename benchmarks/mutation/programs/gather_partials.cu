// Every block adds up its part, and block 0 waits for them all to add up the parts.
__global__ void total(volatile int *partial, unsigned *done, int *result) {
    __shared__ int s[64];
    int t = threadIdx.x;
    s[t] = t;
    __syncthreads();
    for (int step = 32; step > 0; step /= 2) {  // waits: tree
        if (t < step) s[t] += s[t + step];
        __syncthreads();
    }
    if (t == 0) {  // serves: all
        partial[blockIdx.x] = s[0];
        __threadfence();
        // return if: blockIdx.x == gridDim.x - 1
        atomicAdd(done, 1);  // serves: all
    }
    if (blockIdx.x == 0 && t == 0) {
        while (atomicAdd(done, 0) != gridDim.x) {}  // waits: all
        int sum = 0;
        for (int b = 0; b < gridDim.x; b++) sum += partial[b];
        *result = sum;
    }
}

int main() {
    int *partial, *result;
    unsigned *done;
    cudaMalloc(&partial, 4 * sizeof(int));
    cudaMalloc(&result, sizeof(int));
    cudaMalloc(&done, sizeof(unsigned));
    for (int run = 0; run < 2; run++) {
        cudaMemset(done, 0, sizeof(unsigned));  // serves: all
        total<<<4, 64>>>(partial, done, result);
    }
    int h;
    cudaMemcpy(&h, result, sizeof h, cudaMemcpyDeviceToHost);
    return h != 4 * 2016;
}
