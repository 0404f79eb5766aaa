// Currency quotes behind a reader-writer lock; a reader refreshes a quote that has expired.
#include <cuda/atomic>
#include <iostream>

class SharedMutex {
  cuda::atomic<int, cuda::thread_scope_device> state_;  // readers, or -1 for a writer

 public:
  __device__ void lock_shared() {
    for (;;) {
      int seen = state_.load(cuda::memory_order_relaxed);
      if (seen >= 0 && state_.compare_exchange_weak(seen, seen + 1, cuda::memory_order_acquire)) return;
    }
  }
  __device__ void unlock_shared() { state_.fetch_sub(1, cuda::memory_order_release); }
  __device__ void lock() {
    int idle = 0;
    while (!state_.compare_exchange_weak(idle, -1, cuda::memory_order_acquire)) idle = 0;
  }
  __device__ void unlock() { state_.store(0, cuda::memory_order_release); }
};

struct Board { SharedMutex mutex; int bump[16]; int total; };

__global__ void price(Board* board, int expired) {
  const int pair = blockIdx.x;
  board->mutex.lock_shared();
  if (pair == expired) {

    board->mutex.lock();
    board->bump[pair] = 4;
    board->mutex.unlock();

  }
  atomicAdd(&board->total, 100 + board->bump[pair]);
  board->mutex.unlock_shared();
}

int main() {
  Board* board;
  cudaMalloc(&board, sizeof(Board));
  cudaMemset(board, 0, sizeof(Board));
  price<<<16, 1>>>(board, 5);
  int total = 0;
  cudaMemcpy(&total, &board->total, sizeof total, cudaMemcpyDeviceToHost);
  std::cout << "total " << total << "\n";
}
