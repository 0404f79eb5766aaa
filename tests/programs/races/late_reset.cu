#include <cstdio>
__device__ int arrived, passed;
__global__ void k() {
  if (threadIdx.x == 0) {
    if (blockIdx.x == 0) atomicExch(&arrived, 0);
    atomicAdd(&arrived, 1);
    while (atomicAdd(&arrived, 0) < gridDim.x) {}
    atomicAdd(&passed, 1);
  }
  __syncthreads();
}
int main() { k<<<4, 32>>>(); int h; cudaMemcpyFromSymbol(&h, passed, 4); printf("%d\n", h); }
