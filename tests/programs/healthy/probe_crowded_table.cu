#include <cstdio>

__global__ void fill(int *slots, unsigned n) {
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n - 1; i += gridDim.x * blockDim.x) slots[i] = 7;
}

__global__ void insert(int *slots, unsigned n) {
    unsigned at = 0;
    while (atomicCAS(&slots[at], 0, 1) != 0) at = (at * 5 + 1) % n;
}

int main() {
    const unsigned n = 1 << 21;
    int *slots;
    cudaMalloc(&slots, n * sizeof(int));
    cudaMemset(slots, 0, n * sizeof(int));
    fill<<<16, 256>>>(slots, n);
    insert<<<1, 1>>>(slots, n);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
