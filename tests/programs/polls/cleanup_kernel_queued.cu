__global__ void k(volatile int *f, int n) {
    if (blockIdx.x == 1) f[0] = 1;
    if (blockIdx.x == 2 && n > 5) f[1] = 1;
    if (blockIdx.x == 0) while (f[0] + f[1] < 2) {}
}
__global__ void reset(int *f) { f[threadIdx.x] = 0; }
int main() { int *f; cudaMalloc(&f, 8); cudaMemset(f, 0, 8); k<<<3, 1>>>(f, 3); reset<<<1, 2>>>(f); cudaDeviceSynchronize(); }
