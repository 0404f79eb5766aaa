// Multiplies floats atomically, by a compare-and-swap loop, and block 0 reads the product once all have joined in.
__device__ void atomic_multiply(float *address, float factor) {
    int *word = (int *)address;
    int old = *word;
    int assumed;
    do {  // waits: retry
        assumed = old;  // serves: retry
        old = atomicCAS(word, assumed, __float_as_int(__int_as_float(assumed) * factor));  // waits: retry
    } while (assumed != old);  // waits: retry
}

__global__ void product(float *result, int *remaining, float *copy) {
    if (threadIdx.x < 4) atomic_multiply(result, 2.0f);
    __threadfence();
    __syncthreads();
    // return if: blockIdx.x > 1
    if (threadIdx.x == 0) atomicSub(remaining, 1);  // serves: joined
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        while (atomicAdd(remaining, 0) > 0) {}  // waits: joined
        *copy = *(volatile float *)result;
    }
}

int main() {
    float one = 1.0f;
    int blocks = 3;
    float *result, *copy;
    int *remaining;
    cudaMalloc(&result, sizeof(float));
    cudaMalloc(&copy, sizeof(float));
    cudaMalloc(&remaining, sizeof(int));
    cudaMemcpy(result, &one, sizeof one, cudaMemcpyHostToDevice);
    cudaMemcpy(remaining, &blocks, sizeof blocks, cudaMemcpyHostToDevice);
    product<<<3, 32>>>(result, remaining, copy);  // serves: joined
    float h;
    cudaMemcpy(&h, copy, sizeof h, cudaMemcpyDeviceToHost);
    return h != 4096.0f;
}
