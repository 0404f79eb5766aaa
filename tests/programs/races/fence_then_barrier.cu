#include <cstdio>
__device__ unsigned ticket;
__device__ int part[4][64], total;
__global__ void k() {
  __shared__ bool last;
  part[blockIdx.x][threadIdx.x] = 1;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) last = atomicAdd(&ticket, 1) == gridDim.x - 1;
  __syncthreads();
  if (last) { __threadfence(); for (int b = 0; b < 4; b++) atomicAdd(&total, part[b][threadIdx.x]); }
}
int main() { k<<<4, 64>>>(); int h; cudaMemcpyFromSymbol(&h, total, 4); printf("%d\n", h); }
