__global__ void peer(volatile int *mine, volatile int *theirs) {
    while (*theirs == 0) {}
    *mine = 1;
}
int main() { int *f; cudaMalloc(&f, 8); cudaMemset(f, 0, 8); cudaStream_t a, b; cudaStreamCreate(&a); cudaStreamCreate(&b);
    peer<<<1, 1, 0, a>>>(f, f + 1);
    peer<<<1, 1, 0, b>>>(f + 1, f);
    cudaDeviceSynchronize(); }
