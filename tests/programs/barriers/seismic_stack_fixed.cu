// Stacks seismic traces, prefetching them through a block-wide cuda::pipeline.
#include <cooperative_groups.h>
#include <cstdio>
#include <cuda/pipeline>

#pragma nv_diag_suppress static_var_with_dynamic_init
constexpr int kSamples = 64;

template <int Stages>
__global__ void stack(const int* traces, int count, int* out) {
  __shared__ int buffer[Stages][kSamples];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, Stages> state;
  auto block = cooperative_groups::this_thread_block();
  auto pipe = cuda::make_pipeline(block, &state);
  int fetched = 0, sum = 0;
  auto prefetch = [&] {
    pipe.producer_acquire();
    cuda::memcpy_async(block, buffer[fetched % Stages], traces + fetched * kSamples, sizeof buffer[0], pipe);
    pipe.producer_commit();
    ++fetched;
  };
  while (fetched < Stages - 1) prefetch();
  for (int t = 0; t < count; ++t) {
    if (fetched < count) prefetch();
    pipe.consumer_wait();
    sum += buffer[t % Stages][kSamples - 1 - threadIdx.x];
    pipe.consumer_release();
  }
  out[threadIdx.x] = sum;
}

int main() {
  int host[5 * kSamples], *traces, *out;
  for (int i = 0; i < 5 * kSamples; ++i) host[i] = i;
  cudaMalloc(&traces, sizeof host);
  cudaMalloc(&out, kSamples * sizeof(int));
  cudaMemcpy(traces, host, sizeof host, cudaMemcpyHostToDevice);
  stack<2><<<1, kSamples>>>(traces, 5, out);
  cudaMemcpy(host, out, sizeof(int), cudaMemcpyDeviceToHost);
  printf("%d\n", host[0]);
}
