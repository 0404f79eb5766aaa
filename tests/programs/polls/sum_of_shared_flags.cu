__global__ void k(int *out, int n) {
    __shared__ volatile int a, b;
    if (threadIdx.x == 0) { a = 0; b = 0; }
    __syncthreads();
    if (threadIdx.x == 32 && n > 5) a = 1;
    if (threadIdx.x == 64) b = 1;
    if (threadIdx.x == 0) {
        while (a + b < 2) {}
        *out = 1;
    }
}
int main() { int *f; cudaMalloc(&f, 8); k<<<1, 96>>>(f, 3); cudaDeviceSynchronize(); }
