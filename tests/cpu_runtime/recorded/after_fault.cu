#include "show.h"

__device__ int level;
__global__ void put(int *p) { *p = 1; }

int main() {
    int *d, *pinned, n;
    size_t size;
    float ms;
    cudaStream_t stream;
    cudaEvent_t start, stop;
    cudaDeviceProp properties;
    cudaMalloc(&d, 4);
    cudaMallocHost(&pinned, 4);
    cudaStreamCreate(&stream);
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    cudaEventRecord(start);
    put<<<1, 1>>>(nullptr);
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaGetLastError());
    SHOW(cudaPeekAtLastError());
    LAUNCH(put<<<1, 1>>>(d));
    SHOW(cudaGetDevice(&n));
    SHOW(cudaGetDeviceCount(&n));
    SHOW(cudaSetDevice(0));
    SHOW(cudaGetDeviceProperties(&properties, 0));
    SHOW(cudaDeviceGetAttribute(&n, cudaDevAttrWarpSize, 0));
    SHOW(cudaMemGetInfo(&size, &size));
    SHOW(cudaMemcpy(&n, d, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpyFromSymbol(&n, level, 4));
    SHOW(cudaEventRecord(stop));
    SHOW(cudaEventElapsedTime(&ms, start, stop));
    SHOW(cudaEventDestroy(start));
    SHOW(cudaStreamQuery(stream));
    SHOW(cudaStreamDestroy(stream));
    SHOW(cudaFree(d));
    SHOW(cudaFree(nullptr));
    SHOW(cudaFreeHost(pinned));
    SHOW(cudaDeviceReset());
}
