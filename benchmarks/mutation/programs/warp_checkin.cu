// Each warp sets its bit in a shared mask, and all wait until the mask is whole.
__device__ void warps_barrier(unsigned *mask, unsigned everyone) {
    __syncwarp();
    if (threadIdx.x % 32 == 0) {  // serves: whole
        atomicOr(mask, 1u << (threadIdx.x / 32));  // serves: whole
    }
    while (*(volatile unsigned *)mask != everyone) {}  // waits: whole
}

__global__ void check_in(int *out) {
    __shared__ unsigned mask;
    __shared__ volatile int values[128];
    if (threadIdx.x == 0) mask = 0;  // serves: whole
    __syncthreads();
    unsigned everyone = (1u << (blockDim.x / 32)) - 1;  // serves: whole
    values[threadIdx.x] = threadIdx.x;
    __threadfence_block();
    // return if: threadIdx.x >= 64
    warps_barrier(&mask, everyone);  // waits: whole
    out[threadIdx.x] = values[blockDim.x - 1 - threadIdx.x];
}

int main() {
    int *out;
    cudaMalloc(&out, 128 * sizeof(int));
    check_in<<<1, 96>>>(out);
    int h;
    cudaMemcpy(&h, out, sizeof h, cudaMemcpyDeviceToHost);
    return h != 95;
}
