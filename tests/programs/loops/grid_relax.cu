#include <cstdio>
#include <cooperative_groups.h>
namespace cg = cooperative_groups;
__global__ void relax(volatile int *dist, volatile int *changed) {
    cg::grid_group grid = cg::this_grid();
    int i = grid.thread_rank();
    dist[i] = i ? 1000 : 0;
    bool again;
    do {
        grid.sync();
        if (i && dist[i - 1] + 1 < dist[i]) { dist[i] = dist[i - 1] + 1; *changed = 1; }
        grid.sync();
        again = *changed;
        grid.sync();
    } while (again);
}
int main() {
    int *dist, *changed, h;
    cudaMalloc(&dist, 256); cudaMalloc(&changed, 4);
    cudaMemset(changed, 0, 4);
    void *args[] = {&dist, &changed};
    cudaLaunchCooperativeKernel((void *)relax, 2, 32, args);
    cudaMemcpy(&h, dist + 63, 4, cudaMemcpyDeviceToHost);
    printf("dist %d\n", h);
}
