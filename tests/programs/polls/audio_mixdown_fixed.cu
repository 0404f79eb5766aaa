// The mixer is started early so that it can pick up the samples as soon as they exist.
#include <cstdio>
#include <cuda/atomic>

struct Track { cuda::atomic<bool, cuda::thread_scope_device> ready; short pcm[64]; };

__global__ void synthesise(Track* t) {
  t->pcm[threadIdx.x] = threadIdx.x;
  __syncthreads();
  if (threadIdx.x == 0) t->ready.store(true, cuda::memory_order_release);
}

__global__ void mix(Track* t, int gain, int* out) {
  while (!t->ready.load(cuda::memory_order_acquire)) __nanosleep(500);
  out[threadIdx.x] = gain * t->pcm[threadIdx.x];
}

int main() {
  // Load both kernels now: lazy loading could keep them from running together.
  cudaFuncAttributes attr;
  cudaFuncGetAttributes(&attr, synthesise);
  cudaFuncGetAttributes(&attr, mix);
  Track* track;
  int host[64], *out;
  cudaMalloc(&track, sizeof(Track));
  cudaMalloc(&out, sizeof host);
  cudaMemset(track, 0, sizeof(Track));
  cudaStream_t streams[2];
  for (auto& s : streams) cudaStreamCreate(&s);
  mix<<<1, 64, 0, streams[0]>>>(track, 3, out);
  synthesise<<<1, 64, 0, streams[1]>>>(track);
  cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
  printf("%d %d\n", host[0], host[63]);
}
