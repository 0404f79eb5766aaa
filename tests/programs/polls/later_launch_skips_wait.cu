__global__ void k(volatile int *go, int sync) {
    if (sync) while (*go == 0) {}
    if (threadIdx.x == 0) *go = 1;
}
int main() { int *f; cudaMalloc(&f, 8); cudaMemset(f, 0, 8);
    k<<<1, 64>>>(f, 1); k<<<1, 64>>>(f, 0); cudaDeviceSynchronize(); }
