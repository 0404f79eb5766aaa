// Neighbour exchange in a block, with cuda::barrier.
#include <cuda/barrier>

using barrier = cuda::barrier<cuda::thread_scope_block>;

__global__ void shift(int *out, int steps) {
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ barrier bar;
    __shared__ int cells[64];
    if (threadIdx.x == 0) {
        init(&bar, blockDim.x);  // serves: phase
    }
    __syncthreads();
    int value = threadIdx.x;
    // return if: threadIdx.x >= 60
    for (int s = 0; s < steps; s++) {
        cells[threadIdx.x] = value;
        bar.arrive_and_wait();  // waits: phase
        value = cells[(threadIdx.x + 1) % 64];
        // return if: value == 0
        bar.arrive_and_wait();  // waits: phase
    }
    out[threadIdx.x] = value;
}

int main() {
    int *out;
    cudaMalloc(&out, 64 * sizeof(int));
    shift<<<1, 64>>>(out, 3);
    int h;
    cudaMemcpy(&h, out, sizeof h, cudaMemcpyDeviceToHost);
    return h != 3;
}
