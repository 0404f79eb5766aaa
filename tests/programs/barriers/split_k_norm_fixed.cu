// A row is split over a cluster of two blocks, which exchange their partial sums.
#include <cooperative_groups.h>
#include <cstdio>

#define CLUSTER_SYNC() asm volatile("barrier.cluster.arrive;\n\tbarrier.cluster.wait;" ::: "memory")

__global__ void row_norm(int *norms) {
    __shared__ int partial, total;
    auto cluster = cooperative_groups::this_cluster();
    if (threadIdx.x == 0) partial = 0;
    __syncthreads();
    atomicAdd(&partial, threadIdx.x & 1 ? 2 : 0);
    __syncthreads();
    CLUSTER_SYNC();
    if (threadIdx.x < 32) {
        if (threadIdx.x == 0) total = partial + *cluster.map_shared_rank(&partial, cluster.block_rank() ^ 1);
    }
    __syncthreads();
    if (threadIdx.x == 63 && blockIdx.x == 0) norms[blockIdx.y] = total;
    CLUSTER_SYNC();  // keep shared memory alive for the peer
}

int main() {
    int host[2], *norms;
    cudaMalloc(&norms, sizeof host);
    cudaLaunchAttribute attr{};
    attr.id = cudaLaunchAttributeClusterDimension;
    attr.val.clusterDim = {2, 1, 1};
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(2, 2);
    config.blockDim = dim3(64);
    config.attrs = &attr;
    config.numAttrs = 1;
    cudaLaunchKernelEx(&config, row_norm, norms);
    cudaMemcpy(host, norms, sizeof host, cudaMemcpyDeviceToHost);
    printf("%d %d\n", host[0], host[1]);
}
