__global__ void k(volatile int *f) {
    if (blockIdx.x < 32) { if (blockIdx.x != 9 && threadIdx.x == 0) f[blockIdx.x] = 1; return; }
    int s;
    do { s = f[threadIdx.x];
        for (int d = 16; d; d >>= 1) s += __shfl_xor_sync(~0u, s, d);
    } while (s < 32);
}
int main() { int *f; cudaMalloc(&f, 128); cudaMemset(f, 0, 128); k<<<33, 32>>>(f); cudaDeviceSynchronize(); }
