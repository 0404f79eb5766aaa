#include <cstdio>
__global__ void await(volatile int *flags, int *status, long long limit) {
    if (blockIdx.x == 0) { flags[0] = 1; return; }
    long long start = clock64();
    while (flags[blockIdx.x] == 0) {
        if (clock64() - start > limit) { *status = -1; return; }
    }
    *status = 1;
}
int main() {
    int *flags, *status, h;
    cudaMalloc(&flags, 8); cudaMalloc(&status, 4);
    cudaMemset(flags, 0, 8);
    await<<<2, 1>>>(flags, status, 1000000000LL * 1000000);
    cudaMemcpy(&h, status, 4, cudaMemcpyDeviceToHost);
    printf("status %d\n", h);
}
