#include <cstdio>

#include <cuda/barrier>

__global__ void pipeline(int steps) {
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> full;
    if (threadIdx.x == 0) init(&full, 64);
    __syncthreads();
    for (int step = 0; step < steps - (threadIdx.x < 32); ++step) full.arrive_and_wait();
}

int main() {
    pipeline<<<1, 64>>>(4);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
