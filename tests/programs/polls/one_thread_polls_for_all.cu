__global__ void k(volatile int *f) {
    for (;;) { int r = 0;
        if (threadIdx.x == 40) r = *f;
        __syncwarp();
        if (__syncthreads_or(__any_sync(~0u, r))) break; }
}
int main() { int *f; cudaMalloc(&f, 128); cudaMemset(f, 0, 128); k<<<1, 96>>>(f); cudaDeviceSynchronize(); }
