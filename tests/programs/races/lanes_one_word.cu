#include <cstdio>
__global__ void k(int *out) {
  *out = threadIdx.x;
}
int main() { int *d, h; cudaMalloc(&d, 4); k<<<1, 32>>>(d); cudaMemcpy(&h, d, 4, cudaMemcpyDeviceToHost); printf("%d\n", h); }
