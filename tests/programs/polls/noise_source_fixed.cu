// A resident kernel publishes noise samples to pinned memory until the host switches it off.
#include <cstdint>
#include <cstdio>

struct Controls { uint64_t running; uint32_t seed; };

__global__ void generate(const volatile Controls* controls, volatile uint32_t* sample) {
  uint32_t x = controls->seed;
  while (controls->running) {
    x ^= x << 13;
    x ^= x >> 17;
    x ^= x << 5;
    *sample = x;
  }
}

int main() {
  Controls* controls;
  uint32_t* sample;
  cudaHostAlloc(&controls, sizeof *controls, cudaHostAllocMapped);
  cudaHostAlloc(&sample, sizeof *sample, cudaHostAllocMapped);
  *controls = {1, 2463534242u};
  *sample = 0;
  generate<<<1, 1>>>(controls, sample);
  while (*static_cast<volatile uint32_t*>(sample) == 0) {}
  static_cast<volatile Controls*>(controls)->running = 0;
  puts(cudaDeviceSynchronize() == cudaSuccess ? "stopped" : "failed");
}
