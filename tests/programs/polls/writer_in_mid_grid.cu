__global__ void k(volatile int *f) {
    if (blockIdx.x * blockDim.x + threadIdx.x == gridDim.x * 21 + 5) *f = 1;
    if (threadIdx.x == 0) while (*f == 0) {}
}
int main() { int *f; cudaMalloc(&f, 8); cudaMemset(f, 0, 8); k<<<1000000, 64>>>(f); cudaDeviceSynchronize(); }
