// Wavefront dynamic programming: each block needs the tile above it and the tile to its left.
#include <cstdint>
#include <cstdio>

constexpr int PITCH = 8;
__device__ volatile uint8_t done[PITCH * PITCH];
__device__ volatile int paths[PITCH * PITCH];

__global__ void wavefront() {
    const int x = blockIdx.x, y = blockIdx.y;
    auto await = [](int tx, int ty) {
        while (!done[ty * PITCH + tx]) {}
        __threadfence();
        return paths[ty * PITCH + tx];
    };
    if (threadIdx.x) return;
    int up = y ? await(x, y - 1) : 0;
    int left = x ? await(x - 1, y) : 0;
    paths[y * PITCH + x] = x + y ? up + left : 1;
    __threadfence();
    done[y * PITCH + x] = x + y + 1;
}

int main() {
    wavefront<<<dim3(6, 6), 32>>>();
    int corner;
    cudaMemcpyFromSymbol(&corner, paths, sizeof corner, (5 * PITCH + 5) * sizeof(int));
    printf("%d\n", corner);
}
