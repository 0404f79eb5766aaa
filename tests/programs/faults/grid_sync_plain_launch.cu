#include <cooperative_groups.h>

__global__ void two_steps(int *values) {
    values[blockIdx.x] = 1;
    cooperative_groups::this_grid().sync();
    values[blockIdx.x] += 1;
}

int main() {
    int *values;
    cudaMalloc(&values, 4 * sizeof(int));
    two_steps<<<4, 1>>>(values);
    cudaDeviceSynchronize();
}
