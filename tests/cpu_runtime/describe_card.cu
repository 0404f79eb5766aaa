#include <cstdio>

__global__ void nothing() {}

int main() {
    cudaDeviceProp card;
    int fit;
    cudaGetDeviceProperties(&card, 0);
    printf("%s %d.%d, %d SMs, %zu bytes\n", card.name, card.major, card.minor, card.multiProcessorCount, card.sharedMemPerBlockOptin);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&fit, nothing, 256, 0);
    printf("%d blocks an SM\n", fit);
    for (int blocks : {fit * card.multiProcessorCount, fit * card.multiProcessorCount + 1})
        printf("%d: %d\n", blocks, cudaLaunchCooperativeKernel((void *)nothing, blocks, 256, nullptr));
    return cudaDeviceSynchronize();
}
