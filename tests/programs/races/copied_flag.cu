#include <cstdio>
__global__ void serve(volatile int *go, const int *job, int *out) { while (!*go) {} __threadfence_system(); *out = *(const int *)job * 2; }
int main() { int *go, *job, *out, *h, r; cudaMalloc(&go, 4); cudaMalloc(&job, 4); cudaMalloc(&out, 4); cudaMallocHost(&h, 8);
  h[0] = 21; h[1] = 1; cudaMemset(go, 0, 4); cudaDeviceSynchronize();
  cudaStream_t a, b; cudaStreamCreate(&a); cudaStreamCreate(&b);
  serve<<<1, 1, 0, a>>>(go, job, out);
  cudaMemcpyAsync(job, h, 4, cudaMemcpyHostToDevice, b);
  cudaStreamSynchronize(b);
  cudaMemcpyAsync(go, h + 1, 4, cudaMemcpyHostToDevice, b);
  cudaMemcpy(&r, out, 4, cudaMemcpyDeviceToHost); printf("%d\n", r); }
