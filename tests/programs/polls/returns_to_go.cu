// Single-pass suffix sum of rewards with decoupled look-back.
#include <cstdio>
#include <cuda/atomic>
#include <vector>

enum Status : unsigned { kEmpty, kAggregate, kInclusive };
using Descriptor = cuda::atomic_ref<unsigned, cuda::thread_scope_device>;


template <int kTile>
__global__ void suffix_sum(const unsigned* reward, unsigned* out, unsigned* state) {
  extern __shared__ unsigned local[];
  __shared__ unsigned tile, beyond;
  if (threadIdx.x == 0) tile = blockIdx.x;
  __syncthreads();
  local[threadIdx.x] = reward[tile * kTile + threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int i = kTile - 2; i >= 0; --i) local[i] += local[i + 1];
    Descriptor(state[tile]).store(local[0] << 2 | kAggregate, cuda::memory_order_release);
    unsigned sum = 0;
    for (unsigned t = tile + 1; t < gridDim.x; ++t) {
      unsigned word;
      while (((word = Descriptor(state[t]).load(cuda::memory_order_acquire)) & 3) == kEmpty) {}
      sum += word >> 2;
      if ((word & 3) == kInclusive) break;
    }
    Descriptor(state[tile]).store((sum + local[0]) << 2 | kInclusive, cuda::memory_order_release);
    beyond = sum;
  }
  __syncthreads();
  out[tile * kTile + threadIdx.x] = local[threadIdx.x] + beyond;
}

int main() {
  constexpr int tiles = 300, n = tiles * 32, workspace = 120 << 10;
  std::vector<unsigned> host(n, 1);
  unsigned *reward, *out, *state;
  cudaMalloc(&reward, n * 4);
  cudaMalloc(&out, n * 4);
  cudaMalloc(&state, tiles * 4);
  cudaMemset(state, 0, tiles * 4);
  cudaMemcpy(reward, host.data(), n * 4, cudaMemcpyHostToDevice);
  cudaFuncSetAttribute(suffix_sum<32>, cudaFuncAttributeMaxDynamicSharedMemorySize, workspace);
  suffix_sum<32><<<tiles, 32, workspace>>>(reward, out, state);
  cudaMemcpy(host.data(), out, n * 4, cudaMemcpyDeviceToHost);
  std::printf("%u %u\n", host[0], host[n - 32]);
}
