/* Lab 3: total rainfall by tree reduction */
#include <stdio.h>
#define N 128

__global__ void total(int *mm, int *sum) {
  extern __shared__ int s[];
  int t = threadIdx.x;
  s[t] = mm[t];
  __syncthreads();
  for (int stride = blockDim.x / 2; stride > 0; stride /= 2) {
    if (t < stride)
      s[t] += s[t + stride];
    __syncthreads();
  }
  if (t == 0) *sum = s[0];
}

int main() {
  int mm[N], sum, *d_mm, *d_sum;
  for (int i = 0; i < N; i++) mm[i] = i % 5;
  cudaMalloc((void **)&d_mm, N * sizeof(int));
  cudaMalloc((void **)&d_sum, sizeof(int));
  cudaMemcpy(d_mm, mm, N * sizeof(int), cudaMemcpyHostToDevice);
  total<<<1, N, N * sizeof(int)>>>(d_mm, d_sum);
  cudaMemcpy(&sum, d_sum, sizeof(int), cudaMemcpyDeviceToHost);
  printf("%d\n", sum);
  return 0;
}
