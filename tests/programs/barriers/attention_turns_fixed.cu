// Two warpgroups take turns at a shared accumulator, in the ping-pong style of attention kernels.
#include <cstdio>

class Turnstile {
  int group_;

 public:
  __device__ explicit Turnstile(int group) : group_(group) {}
  __device__ void wait() const { asm volatile("barrier.sync %0, %1;" ::"r"(1 + group_), "r"(256) : "memory"); }
  __device__ void pass() const { asm volatile("barrier.arrive %0, %1;" ::"r"(2 - group_), "r"(256) : "memory"); }
};

__global__ void accumulate(int rounds, int* out) {
  __shared__ int acc[128];
  const int group = threadIdx.x / 128, column = threadIdx.x % 128;
  if (group == 0) acc[column] = 0;
  __syncthreads();
  Turnstile turn(group);
  if (group == 1) turn.pass();
  for (int r = 0; r < rounds; ++r) {
    turn.wait();
    acc[column] = group == 0 ? acc[column] + 3 + column : acc[column] * 2;
    if (group == 0 || r + 1 < rounds) turn.pass();
  }
  __syncthreads();
  if (group == 0) out[blockIdx.x * 128 + column] = acc[column];
}

int main() {
  int host[256], *out;
  cudaMalloc(&out, sizeof host);
  accumulate<<<2, 256>>>(3, out);
  cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
  printf("%d %d\n", host[0], host[133]);
}
