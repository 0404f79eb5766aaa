#include <cstdio>
#include <cuda_pipeline.h>
__global__ void k(const int *in, int *out, int n) {
  __shared__ int w[64], x[64];
  int i = threadIdx.x, acc = 0;
  __pipeline_memcpy_async(&w[i], in + i, 4);
  __pipeline_commit(); __pipeline_wait_prior(0);
  __syncthreads();
  for (int t = 0; t < n; t++) {
    __pipeline_memcpy_async(&x[i], in + 64 * t + i, 4);
    __pipeline_commit(); __pipeline_wait_prior(0);
    acc += x[i] * w[t % 64];
  }
  atomicAdd(out, acc);
}
int main() { static int h[6400]; int *in, *d, r; for (int &v : h) v = 1;
  cudaMalloc(&in, sizeof h); cudaMemcpy(in, h, sizeof h, cudaMemcpyHostToDevice); cudaMalloc(&d, 4); cudaMemset(d, 0, 4);
  k<<<1, 64>>>(in, d, 100); cudaMemcpy(&r, d, 4, cudaMemcpyDeviceToHost); printf("%d\n", r); }
