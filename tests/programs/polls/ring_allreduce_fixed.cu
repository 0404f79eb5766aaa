// Ring all-reduce between blocks. A message is 64 bits: a valid flag above the payload.
#include <cstdint>
#include <cstdio>

constexpr int kRanks = 4;
__device__ uint64_t mailbox[kRanks - 1][kRanks];

__device__ __forceinline__ void send(uint64_t* box, uint32_t payload) {
  asm volatile("st.release.gpu.u64 [%0], %1;" ::"l"(box), "l"((1ull << 32) | payload) : "memory");
}

__device__ __forceinline__ uint32_t recv(const uint64_t* box) {
  uint64_t word;
  do {
    asm volatile("ld.acquire.gpu.u64 %0, [%1];" : "=l"(word) : "l"(box) : "memory");
  } while ((word >> 32) == 0);
  return static_cast<uint32_t>(word);
}

__global__ void allreduce(uint32_t* out) {
  __shared__ uint32_t total;
  const int rank = blockIdx.x, next = (rank + 1) % kRanks;
  if (threadIdx.x == 0) {
    uint32_t carry = rank + 1, sum = carry;
    for (int step = 0; step < kRanks - 1; ++step) {
      send(&mailbox[step][next], carry);
      const uint32_t incoming = recv(&mailbox[step][rank]);
      sum += carry = incoming;
    }
    total = sum;
  }
  __syncthreads();
  out[rank * blockDim.x + threadIdx.x] = total;
}

int main() {
  uint32_t host[kRanks * 64], *out;
  cudaMalloc(&out, sizeof host);
  allreduce<<<kRanks, 64>>>(out);
  cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
  printf("%u %u %u %u\n", host[0], host[64], host[128], host[192]);
}
