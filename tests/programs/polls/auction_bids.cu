// Records the highest bid under a fair lock.
#include <cstdio>
#include <cuda/atomic>

struct FairLock {
  cuda::atomic<unsigned, cuda::thread_scope_device> issued, called;
  template <class F> __device__ void with(F body) {
    const unsigned ticket = issued.fetch_add(1, cuda::memory_order_relaxed);
    while (called.load(cuda::memory_order_acquire) != ticket) {}
    body();
    called.store(ticket + 1, cuda::memory_order_release);
  }
};
struct Lot { FairLock lock; int highest, bids; };

__global__ void bid(Lot* lot) {
  const int amount = (blockIdx.x * blockDim.x + threadIdx.x) * 17 % 41;
  auto record = [&] { lot->highest = max(lot->highest, amount); ++lot->bids; };
  lot->lock.with(record);
}

int main() {
  Lot* lot;
  cudaMalloc(&lot, sizeof(Lot));
  cudaMemset(lot, 0, sizeof(Lot));
  bid<<<2, 8>>>(lot);
  int result[2];
  cudaMemcpy(result, &lot->highest, sizeof result, cudaMemcpyDeviceToHost);
  printf("%d from %d bids\n", result[0], result[1]);
}
