// The blocks of a cluster send their best beam score to the leader through distributed shared memory.
#include <cooperative_groups.h>
#include <cstdio>
#include <cuda/ptx>
namespace ptx = cuda::ptx;

__global__ void __cluster_dims__(4) gather(int* best) {
  __shared__ uint64_t inbox;
  __shared__ int score[4];
  const auto cluster = cooperative_groups::this_cluster();
  const unsigned rank = cluster.block_rank();
  if (threadIdx.x == 0) ptx::mbarrier_init(&inbox, cluster.num_blocks());
  cluster.sync();
  if (threadIdx.x == 0) {
    *cluster.map_shared_rank(&score[rank], 0) = 11 + 10 * blockIdx.x;
    if (rank != 0) {
      ptx::mbarrier_arrive(ptx::sem_release, ptx::scope_cluster, ptx::space_cluster, cluster.map_shared_rank(&inbox, 0));
    } else {
      while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, &inbox, 0)) {}
      best[blockIdx.x / 4] = max(max(score[0], score[1]), max(score[2], score[3]));
    }
  }
  cluster.sync();
}

int main() {
  int host[2], *best;
  cudaMalloc(&best, sizeof host);
  gather<<<8, 32>>>(best);
  cudaMemcpy(host, best, sizeof host, cudaMemcpyDeviceToHost);
  printf("best %d %d\n", host[0], host[1]);
}
