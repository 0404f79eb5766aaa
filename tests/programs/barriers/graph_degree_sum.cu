// Sums the edge weights of each vertex of a CSR graph, one 16-lane tile to a vertex.
#include <cooperative_groups.h>
#include <cstdio>
#include <numeric>
using namespace cooperative_groups;

__global__ void strength(const int* offset, const int* weight, int* result) {
  __shared__ int sums[4];
  thread_block cta = this_thread_block();
  thread_block_tile<16> tile = tiled_partition<16>(cta);
  const int v = tile.meta_group_rank(), rank = tile.thread_rank(), end = offset[v + 1];
  int total = 0;
  for (int e = offset[v] + rank; e < end; e += tile.size()) {
    int w = weight[e];
    for (int d = 8; d > 0; d /= 2) w += tile.shfl_down(w, d);
    total += w;
  }
  if (rank == 0) sums[v] = total;
  cta.sync();
  if (cta.thread_rank() < 4) result[cta.thread_rank()] = sums[cta.thread_rank()];
}

int main() {
  int host[5 + 100] = {0, 32, 52, 68, 100}, *graph, *result;
  std::iota(host + 5, host + 105, 0);
  cudaMalloc(&graph, sizeof host);
  cudaMalloc(&result, 4 * sizeof(int));
  cudaMemcpy(graph, host, sizeof host, cudaMemcpyHostToDevice);
  strength<<<1, 64>>>(graph, graph + 5, result);
  cudaMemcpy(host, result, 4 * sizeof(int), cudaMemcpyDeviceToHost);
  printf("%d %d\n", host[0], host[1]);
}
