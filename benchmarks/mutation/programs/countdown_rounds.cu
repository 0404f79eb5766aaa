// The host sets a latch before each launch, and every warp counts it down.
#define BLOCKS 3
#define THREADS 64

__device__ int latch;

__global__ void phase(int *sum) {
    int lane = threadIdx.x & 31;  // serves: open
    atomicAdd(sum, 1);
    __syncwarp();
    // return if: blockIdx.x == 1 && threadIdx.x >= 32
    if (lane == 0) {  // serves: open
        atomicSub(&latch, 1);  // serves: open
        while (*(volatile int *)&latch != 0) {}  // waits: open
    }
    __syncwarp();
}

int main() {
    int *sum;
    cudaMalloc(&sum, sizeof(int));
    cudaMemset(sum, 0, sizeof(int));
    int per_block = THREADS / 32;  // serves: open
    for (int round = 0; round < 2; round++) {
        int warps = BLOCKS * per_block;
        cudaMemcpyToSymbol(latch, &warps, sizeof warps);  // serves: open
        phase<<<3, THREADS>>>(sum);  // serves: open
    }
    int h;
    cudaMemcpy(&h, sum, sizeof h, cudaMemcpyDeviceToHost);
    return h != 384;
}
