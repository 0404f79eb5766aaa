__global__ void step(volatile int *flag, int it) {
    if (blockIdx.x == 0) { *flag = it; }
    else { while (*flag < it + 1) {} }
}
int main() { int *f; cudaMalloc(&f, 8); cudaMemset(f, 0, 8);
    for (int it = 0; it < 4; it++) step<<<2, 1>>>(f, it);
    cudaDeviceSynchronize(); }
