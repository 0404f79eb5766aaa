#include <cstdio>
__device__ int lock, total;
__device__ bool acquire(unsigned long long tries) {
    while (atomicCAS(&lock, 0, 1) != 0)
        if (--tries == 0) return false;
    return true;
}
__global__ void add(unsigned long long tries) {
    if (!acquire(tries)) return;
    int seen = atomicAdd(&total, 1);
    if (seen == 1) return;
    __threadfence();
    atomicExch(&lock, 0);
}
int main() {
    add<<<4, 1>>>(-1);
    int h;
    cudaMemcpyFromSymbol(&h, total, 4);
    printf("total %d\n", h);
}
