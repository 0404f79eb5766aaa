// Smooths a ring of values, with a barrier across the grid between sweeps.
__device__ void grid_barrier(volatile unsigned *count, unsigned goal) {
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) {  // serves: grid
        atomicAdd((unsigned *)count, 1);  // serves: grid
        while (*count < goal) {}  // waits: grid
    }
    __syncthreads();
}

__global__ void jacobi(volatile float *a, volatile float *b, unsigned *count, int sweeps) {
    int n = gridDim.x * blockDim.x;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    a[i] = 2.0f;
    // return if: i >= 128
    grid_barrier(count, gridDim.x);  // waits: grid
    for (int s = 0; s < sweeps; s++) {
        b[i] = 0.5f * (a[(i + n - 1) % n] + a[(i + 1) % n]);
        unsigned goal = (s + 2) * gridDim.x;  // serves: grid
        grid_barrier(count, goal);  // waits: grid
        volatile float *t = a;
        a = b;
        b = t;
    }
}

int main() {
    float *a, *b;
    unsigned *count;
    cudaMalloc(&a, 256 * sizeof(float));
    cudaMalloc(&b, 256 * sizeof(float));
    cudaMalloc(&count, sizeof(unsigned));
    cudaMemset(count, 0, sizeof(unsigned));
    jacobi<<<3, 64>>>(a, b, count, 4);
    float h;
    cudaMemcpy(&h, a, sizeof h, cudaMemcpyDeviceToHost);
    return h != 2.0f;
}
