__global__ void k(volatile int *f) {
    if (threadIdx.x == 64) *f = 1;
    if (threadIdx.x == 0) while (*f == 0) {}
}
int main() { int *f; cudaMalloc(&f, 8); cudaMemset(f, 0, 8); k<<<1, 64>>>(f); cudaDeviceSynchronize(); }
