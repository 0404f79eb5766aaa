#include <cstdio>
__global__ void k(int *out) {
  __shared__ int part[2];
  int l = threadIdx.x;
  if (l % 16 == 0) part[l / 16] = 1 + l / 16;
  __syncwarp(l < 16 ? 0xffff : 0xffff0000);
  if (l == 0) *out = part[0] + part[1];
}
int main() { int *d, h; cudaMalloc(&d, 4); k<<<1, 32>>>(d); cudaMemcpy(&h, d, 4, cudaMemcpyDeviceToHost); printf("%d\n", h); }
