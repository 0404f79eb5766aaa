#include <cstdio>
__device__ int part[4], total;
__device__ volatile bool ready[4];
__global__ void k() {
  int b = blockIdx.x;
  if (b < 3) { part[b] = 10 * (b + 1); __threadfence(); ready[b] = true; return; }
  for (int i = 0; i < 3; i++) while (!ready[i]) {}
  __threadfence();
  total = part[0] + part[1] + part[2];
}
int main() { k<<<4, 1>>>(); int h; cudaMemcpyFromSymbol(&h, total, 4); printf("%d\n", h); }
