// The first block to need the calibration table builds it, which takes a while.
#include <cstdio>
#include <cuda/std/chrono>

struct Cache { int mutex, table, readers; };

__device__ __noinline__ int calibrate() {
  using clock = cuda::std::chrono::system_clock;
  const auto until = clock::now() + cuda::std::chrono::milliseconds(1200);
  while (clock::now() < until) __nanosleep(100000);
  return 42;
}

__global__ void use_table(Cache* cache, int* out) {
  __shared__ int table;
  if (threadIdx.x == 0) {
    volatile Cache* c = cache;
    while (atomicCAS(&cache->mutex, 0, 1)) {}
    __threadfence();
    if (!c->table) c->table = calibrate();
    table = c->table;
    c->readers += 1;
    __threadfence();
    atomicExch(&cache->mutex, 0);
  }
  __syncthreads();
  out[blockIdx.x * blockDim.x + threadIdx.x] = table;
}

int main() {
  Cache host{}, *cache;
  int last, *out;
  cudaMalloc(&cache, sizeof host);
  cudaMalloc(&out, 512 * sizeof(int));
  cudaMemset(cache, 0, sizeof host);
  use_table<<<8, 64>>>(cache, out);
  cudaMemcpy(&host, cache, sizeof host, cudaMemcpyDeviceToHost);
  cudaMemcpy(&last, out + 511, sizeof last, cudaMemcpyDeviceToHost);
  printf("%d readers, table %d\n", host.readers, last);
}
