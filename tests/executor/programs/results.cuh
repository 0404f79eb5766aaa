// Kernels leave numbers in a buffer, and the host prints a digest of it.
#pragma once
#include <cstdio>
#include <vector>

template <class Launch>
void report(const char* name, int count, Launch launch) {
    int* out;
    cudaMalloc(&out, count * sizeof(int));
    cudaMemset(out, 0, count * sizeof(int));
    launch(out);
    std::vector<int> host(count);
    cudaError_t status = cudaGetLastError();
    if (!status) status = cudaMemcpy(host.data(), out, count * sizeof(int), cudaMemcpyDeviceToHost);
    unsigned digest = 0;
    for (int value : host) digest = digest * 1000003u + value;
    printf("%s: %d ... %d, digest %08x, %s\n", name, host[0], host.back(), digest, cudaGetErrorName(status));
    cudaFree(out);
}
#define REPORT(kernel, blocks, threads) report(#kernel, blocks * threads, [](int* out) { kernel<<<blocks, threads>>>(out); })

__device__ inline int global_id() { return blockIdx.x * blockDim.x + threadIdx.x; }
__host__ __device__ inline unsigned scramble(unsigned x) { return (x * 2654435761u ^ x >> 3) * 40503u >> 7; }
