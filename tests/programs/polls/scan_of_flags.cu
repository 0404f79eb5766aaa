__global__ void k(volatile int *f, int n) {
    if (blockIdx.x < n) { if (blockIdx.x != 2) f[blockIdx.x] = 1; return; }
    int all;
    do { all = 1;
        for (int i = 0; i < n; i++) all &= f[i];
    } while (!all);
}
int main() { int *f; cudaMalloc(&f, 64); cudaMemset(f, 0, 64); k<<<7, 1>>>(f, 6); cudaDeviceSynchronize(); }
