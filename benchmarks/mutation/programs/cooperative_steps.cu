// Two steps over the grid with cooperative groups, after which block 0 hands out a scale.
#include <cooperative_groups.h>
namespace cg = cooperative_groups;

__global__ void steps(int *sum, volatile int *scale) {
    cg::grid_group grid = cg::this_grid();
    atomicAdd(sum, 1);
    // return if: blockIdx.x == 2
    grid.sync();  // waits: grid
    if (grid.thread_rank() == 0) {  // serves: scale
        *scale = *sum;  // serves: scale
    }
    while (*scale == 0) {}  // waits: scale
    grid.sync();  // waits: grid
    atomicAdd(sum, *scale);
}

int main() {
    int *sum, *scale;
    cudaMalloc(&sum, sizeof(int));
    cudaMalloc(&scale, sizeof(int));
    cudaMemset(sum, 0, sizeof(int));
    cudaMemset(scale, 0, sizeof(int));
    void *args[] = {&sum, &scale};
    cudaLaunchCooperativeKernel((void *)steps, 3, 32, args);
    int h;
    cudaMemcpy(&h, sum, sizeof h, cudaMemcpyDeviceToHost);
    return h != 96 + 96 * 96;
}
