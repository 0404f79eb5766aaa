// Warp-specialised pooling of embedding rows through a two-stage ring of bulk copies.
#include <cstdint>
#include <cstdio>

__device__ inline uint32_t smem(const void* p) { return __cvta_generic_to_shared(p); }

struct Mbar {
  uint64_t word;
  __device__ void init(int n) { asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(smem(this)), "r"(n) : "memory"); }
  __device__ void arrive() { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(smem(this)) : "memory"); }
  __device__ void expect(int bytes) { asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(smem(this)), "r"(bytes) : "memory"); }
  __device__ void wait(int parity) {
    asm volatile("{ .reg .pred p;\nAGAIN: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;\n@!p bra AGAIN;\n}" ::"r"(smem(this)), "r"(parity) : "memory");
  }
};

__global__ void pool(const int* table, int rows, int* out) {
  __shared__ alignas(16) int stage[2][64];
  __shared__ Mbar full[2], empty[2];
  if (threadIdx.x == 0) {
    for (auto& b : full) b.init(1);
    for (auto& b : empty) b.init(2);
    asm volatile("fence.proxy.async;" ::: "memory");
  }
  __syncthreads();
  if (threadIdx.x == 64) {
    for (int r = 0; r < rows; ++r) {
      empty[r & 1].wait((r >> 1 & 1) ^ 1);
      full[r & 1].expect(256);
      asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 256, [%2];"
                   ::"r"(smem(stage[r & 1])), "l"(__cvta_generic_to_global(table + r * 64)), "r"(smem(&full[r & 1])) : "memory");
    }
  } else if (threadIdx.x < 64) {
    int sum = 0;
    for (int r = 0; r < rows; ++r) {
      full[r & 1].wait(r >> 1 & 1);
      sum += stage[r & 1][threadIdx.x];
      __syncwarp();
      if (threadIdx.x % 32 == 0) empty[r & 1].arrive();
    }
    out[threadIdx.x] = sum;
  }
}

int main() {
  int host[6 * 64], *table, *out;
  for (int i = 0; i < 6 * 64; ++i) host[i] = i;
  cudaMalloc(&table, sizeof host);
  cudaMalloc(&out, 256);
  cudaMemcpy(table, host, sizeof host, cudaMemcpyHostToDevice);
  pool<<<1, 96>>>(table, 6, out);
  cudaMemcpy(host, out, 256, cudaMemcpyDeviceToHost);
  printf("%d %d\n", host[0], host[63]);
}
