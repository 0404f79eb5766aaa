#include <cooperative_groups.h>
#include "show.h"

__global__ void count(int *p) { atomicAdd(p, 1); }
__global__ void __launch_bounds__(128) bounded(int *p) { atomicAdd(p, 1); }
__global__ void __cluster_dims__(2, 1, 1) paired(int *p) { atomicAdd(p, cooperative_groups::this_cluster().num_blocks()); }
__global__ void clustered(int *p) { atomicAdd(p, cooperative_groups::this_cluster().num_blocks()); }
__global__ void staged(int *p) {
    __shared__ int fixed[256];
    extern __shared__ int rest[];
    rest[threadIdx.x] = fixed[threadIdx.x] = threadIdx.x;
    __syncthreads();
    *p = fixed[3] + rest[4];
}
__global__ void together(int *p) {
    atomicAdd(p, 1);
    cooperative_groups::this_grid().sync();
    p[1] = p[0];
}
struct Mixed { char c; double d; short s[3]; };
__global__ void mixed(char a, Mixed m, short b, float f, int *p) { *p = a + m.c + m.d + m.s[2] + b + f; }
void not_a_kernel() {}

int main() {
    int *p, n, least;
    size_t size;
    cudaMalloc(&p, 8);
    cudaMemset(p, 0, 8);
    LAUNCH(count<<<0, 1>>>(p));
    LAUNCH(count<<<1, 0>>>(p));
    LAUNCH(count<<<1, 1025>>>(p));
    LAUNCH(count<<<1, dim3(32, 32, 2)>>>(p));
    LAUNCH(count<<<1, dim3(1, 1, 65)>>>(p));
    LAUNCH(count<<<dim3(1, 65536), 1>>>(p));
    LAUNCH(count<<<1u << 31, 1>>>(p));
    LAUNCH(bounded<<<1, 256>>>(p));
    LAUNCH(bounded<<<1, dim3(8, 16)>>>(p));
    LAUNCH(paired<<<3, 1>>>(p));
    LAUNCH(paired<<<4, 1>>>(p));
    printf("%d\n", fetch(p));
    LAUNCH(staged<<<1, 32, 47 * 1024>>>(p));
    LAUNCH(staged<<<1, 32, 48 * 1024>>>(p));
    SHOW(cudaFuncSetAttribute(staged, cudaFuncAttributeMaxDynamicSharedMemorySize, 227 * 1024));
    SHOW(cudaFuncSetAttribute(staged, cudaFuncAttributeMaxDynamicSharedMemorySize, 226 * 1024));
    SHOW(cudaFuncSetAttribute(staged, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
    LAUNCH(staged<<<1, 32, 200 * 1024>>>(p));
    printf("%d\n", fetch(p));
    mixed<<<1, 1>>>(1, Mixed{2, 30, {0, 0, 400}}, 5000, 60000, p);
    printf("%d\n", fetch(p));

    cudaFuncAttributes a;
    for (auto kernel : {count, bounded, paired, staged}) {
        cudaFuncGetAttributes(&a, kernel);
        printf("%zu %zu %d %d %d %d %d:", a.sharedSizeBytes, a.localSizeBytes, a.maxThreadsPerBlock, a.ptxVersion,
               a.binaryVersion, a.maxDynamicSharedSizeBytes, a.requiredClusterWidth);
        for (int threads : {1, 96, 256, 1024, 2048})
            for (int shared : {0, 20000, 100000}) {
                n = -1;
                cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, kernel, threads, shared);
                printf(" %d", n);
            }
        cudaOccupancyMaxPotentialBlockSize(&least, &n, kernel);
        printf(", best %d %d\n", least, n);
    }
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, count, 0, 0));
    SHOW(cudaOccupancyAvailableDynamicSMemPerBlock(&size, staged, 4, 128));
    printf("%zu\n", size);
    SHOW(cudaFuncGetAttributes(&a, not_a_kernel));

    void *args[] = {&p};
    cudaMemset(p, 0, 8);
    SHOW(cudaLaunchKernel((void *)not_a_kernel, 1, 1, args, 0, 0));
    SHOW(cudaLaunchCooperativeKernel((void *)together, 100000, 256, args));
    SHOW(cudaLaunchCooperativeKernel((void *)together, 8, 64, args));
    printf("%d\n", fetch(p + 1));
    cudaLaunchAttribute attribute = {cudaLaunchAttributeClusterDimension};
    cudaLaunchConfig_t config = {dim3(48), dim3(1), 0, 0, &attribute, 1};
    for (unsigned blocks : {4, 5, 16}) {
        attribute.val.clusterDim = {blocks, 1, 1};
        SHOW(cudaLaunchKernelEx(&config, clustered, p));
    }
    SHOW(cudaLaunchKernelEx(&config, paired, p));
    printf("%d\n", fetch(p));
    SHOW(cudaOccupancyMaxPotentialClusterSize(&n, clustered, &config));
    printf("%d\n", n);

    SHOW(cudaSetDevice(7));
    SHOW(cudaSetDevice(0));
    cudaDeviceProp properties;
    SHOW(cudaGetDeviceProperties(&properties, 7));
    SHOW(cudaDeviceGetAttribute(&n, cudaDevAttrWarpSize, 7));
    SHOW(cudaDeviceGetAttribute(&n, (cudaDeviceAttr)999, 0));
    SHOW(cudaDeviceCanAccessPeer(&n, 0, 0));
    SHOW(cudaDeviceEnablePeerAccess(7, 0));
    for (int limit : {0, 2, 5}) {
        cudaDeviceGetLimit(&size, (cudaLimit)limit);
        printf("limit %d: %zu\n", limit, size);
    }
    cudaDeviceGetStreamPriorityRange(&least, &n);
    printf("%d %d\n", least, n);
    cudaSetDevice(7);
    cudaMemset(p, 0, 4);
    printf("%s\n", cudaGetErrorString(cudaPeekAtLastError()));
    cudaMemset(&n, 0, 4);
    printf("%s\n", cudaGetErrorString(cudaGetLastError()));
    printf("%s, %s\n", cudaGetErrorString(cudaGetLastError()), cudaGetErrorString((cudaError_t)12345));
}
