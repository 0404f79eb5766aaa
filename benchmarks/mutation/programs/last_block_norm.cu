// The last block to finish adds up the parts and publishes the norm, which all blocks then divide by.
__device__ unsigned finished = 0;
__device__ volatile int published = 0;
__device__ volatile float norm_value;

__global__ void normalise(float *x, volatile float *parts) {
    __shared__ bool last;
    if (threadIdx.x == 0) {
        parts[blockIdx.x] = 4.0f;
        __threadfence();
        unsigned order = atomicInc(&finished, gridDim.x);  // serves: norm
        last = order == gridDim.x - 1;  // serves: norm
    }
    __syncthreads();
    if (last && threadIdx.x == 0) {  // serves: norm
        float sum = 0;
        for (int b = 0; b < gridDim.x; b++) sum += parts[b];
        // return if: sum > 10.0f
        norm_value = sum;
        __threadfence();
        published = 1;  // serves: norm
    }
    while (!published) {}  // waits: norm
    x[blockIdx.x * blockDim.x + threadIdx.x] = 32.0f / norm_value;
}

int main() {
    float *x, *parts;
    cudaMalloc(&x, 128 * sizeof(float));
    cudaMalloc(&parts, 4 * sizeof(float));
    int zero = 0;
    for (int pass = 0; pass < 2; pass++) {
        cudaMemcpyToSymbol(finished, &zero, sizeof zero);  // serves: norm
        cudaMemcpyToSymbol(published, &zero, sizeof zero);
        normalise<<<4, 32>>>(x, parts);
    }
    float h;
    cudaMemcpy(&h, x, sizeof h, cudaMemcpyDeviceToHost);
    return h != 2.0f;
}
