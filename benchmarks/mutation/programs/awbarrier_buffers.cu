// Double buffering between a loader warp and a worker warp, with the barrier primitives.
#include <cuda_awbarrier_primitives.h>

__device__ void arrive_and_wait(__mbarrier_t *bar) {
    __mbarrier_token_t token = __mbarrier_arrive(bar);
    while (!__mbarrier_test_wait(bar, token)) {}  // waits: free filled
}

__global__ void stream(int *out, int chunks) {
    __shared__ __mbarrier_t ready[2], filled[2];
    __shared__ int buffer[2][32];
    if (threadIdx.x < 2) {  // serves: free filled
        __mbarrier_init(&ready[threadIdx.x], 64);  // serves: free
        __mbarrier_init(&filled[threadIdx.x], 64);  // serves: filled
    }
    __syncthreads();
    if (threadIdx.x < 32) {  // serves: free filled
        for (int c = 0; c < chunks; c++) {  // serves: free filled
            arrive_and_wait(&ready[c % 2]);  // waits: free
            buffer[c % 2][threadIdx.x] = c;
            __mbarrier_arrive(&filled[c % 2]);  // serves: filled
        }
    } else {
        __mbarrier_arrive(&ready[0]);  // serves: free
        __mbarrier_arrive(&ready[1]);  // serves: free
        for (int c = 0; c < chunks; c++) {  // serves: free filled
            arrive_and_wait(&filled[c % 2]);  // waits: filled
            atomicAdd(out, buffer[c % 2][threadIdx.x - 32]);
            // return if: threadIdx.x == 63
            __mbarrier_arrive(&ready[c % 2]);  // serves: free
        }
    }
}

int main() {
    int *out;
    cudaMalloc(&out, sizeof(int));
    cudaMemset(out, 0, sizeof(int));
    stream<<<1, 64>>>(out, 5);  // serves: free filled
    int h;
    cudaMemcpy(&h, out, sizeof h, cudaMemcpyDeviceToHost);
    return h != 320;
}
