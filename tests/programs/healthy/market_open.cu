// A pricing kernel is launched ahead of time; a feed thread gives it the opening price.
#include <chrono>
#include <cstdio>
#include <cuda/atomic>
#include <thread>

using Price = cuda::atomic_ref<long long, cuda::thread_scope_system>;

__global__ void quote(long long* opening, long long* quotes) {
  __shared__ long long price;
  if (threadIdx.x == 0) {
    Price(*opening).wait(0);
    price = Price(*opening).load();
  }
  __syncthreads();
  quotes[threadIdx.x] = price + threadIdx.x;
}

int main() {
  long long *opening, *quotes, last;
  cudaHostAlloc(&opening, sizeof *opening, cudaHostAllocMapped);
  cudaMalloc(&quotes, 32 * sizeof last);
  *opening = 0;
  quote<<<1, 32>>>(opening, quotes);
  std::thread feed([opening] {
    std::this_thread::sleep_for(std::chrono::milliseconds(1200));
    Price(*opening).store(100);
  });
  cudaDeviceSynchronize();
  feed.join();
  cudaMemcpy(&last, quotes + 31, sizeof last, cudaMemcpyDeviceToHost);
  std::printf("opened at %lld\n", last);
}
