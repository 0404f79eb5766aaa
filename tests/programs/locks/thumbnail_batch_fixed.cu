// At most three warps of the block may decode an image at a time.
#include <cstdio>
#include <cuda/semaphore>
#include <new>

using Permits = cuda::counting_semaphore<cuda::thread_scope_block, 3>;
__device__ int g_pixels;

__global__ void decode(const int* side, int count) {
  __shared__ alignas(Permits) char storage[sizeof(Permits)];
  auto* permits = reinterpret_cast<Permits*>(storage);
  if (threadIdx.x == 0) new (permits) Permits(3);
  __syncthreads();
  if (threadIdx.x % 32 != 0) return;
  for (int i = threadIdx.x / 32; i < count; i += blockDim.x / 32) {
    permits->acquire();
    if (side[i] == 0) {
      permits->release();
      continue;
    }
    atomicAdd(&g_pixels, side[i] * side[i]);
    permits->release();
  }
}

int main() {
  int side[32], *d_side, pixels;
  for (int i = 0; i < 32; ++i) side[i] = i % 4 == 1 ? 0 : i;
  cudaMalloc(&d_side, sizeof side);
  cudaMemcpy(d_side, side, sizeof side, cudaMemcpyHostToDevice);
  decode<<<1, 192>>>(d_side, 32);
  cudaMemcpyFromSymbol(&pixels, g_pixels, sizeof pixels);
  std::printf("%d\n", pixels);
}
