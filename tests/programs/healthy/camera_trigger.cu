// Waits for a second party to arrive at an mbarrier, and gives up at a deadline.
#include <cstdio>
#include <cuda/ptx>

__device__ unsigned long long nanoseconds() {
  unsigned long long t;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(t));
  return t;
}

__global__ void await_trigger(bool camera_attached, int* triggered) {
  __shared__ uint64_t bar;
  if (threadIdx.x == 0) cuda::ptx::mbarrier_init(&bar, 1);
  __syncthreads();
  if (threadIdx.x >= 32) {
    if (threadIdx.x == 32 && camera_attached) cuda::ptx::mbarrier_arrive(&bar);
    return;
  }
  const auto deadline = nanoseconds() + 1200000000ull;
  enum { kWaiting, kTriggered, kExpired };
  int status = kWaiting;
  while (status == kWaiting) {
    if (threadIdx.x == 0)
      status = cuda::ptx::mbarrier_test_wait_parity(&bar, 0) ? kTriggered : nanoseconds() > deadline ? kExpired : kWaiting;
    status = __shfl_sync(~0u, status, 0);
  }
  *triggered = status == kTriggered;
}

int main() {
  int triggered, *d;
  cudaMalloc(&d, sizeof triggered);
  await_trigger<<<1, 64>>>(false, d);
  cudaMemcpy(&triggered, d, sizeof triggered, cudaMemcpyDeviceToHost);
  puts(triggered ? "triggered" : "no trigger");
}
