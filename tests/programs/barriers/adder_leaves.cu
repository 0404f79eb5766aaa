// One of the warps that a named barrier counts leaves early.
__device__ void wait_at(int id, int count) {
    asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(count) : "memory");
}

__device__ void arrive_at(int id, int count) {
    asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(count) : "memory");
}

__global__ void pipeline(int *total, int rounds, int members) {
    __shared__ int tile[32];
    int warp = threadIdx.x / 32;
    if (warp == 0) {
        for (int r = 0; r < rounds; r++) {
            tile[threadIdx.x % 32] = 1;
            arrive_at(1, members);
            wait_at(2, members);
        }
    } else {
        for (int r = 0; r < rounds; r++) {
            wait_at(1, members);
            if (warp == 2 && r == 1) return;
            atomicAdd(total, tile[threadIdx.x % 32]);
            arrive_at(2, members);
        }
    }
}

int main() {
    int adders = 2;
    int threads = 96;
    int members = 32 * (adders + 1);
    int *total;
    cudaMalloc(&total, sizeof(int));
    cudaMemset(total, 0, sizeof(int));
    pipeline<<<1, threads>>>(total, 3, members);
    int h;
    cudaMemcpy(&h, total, sizeof h, cudaMemcpyDeviceToHost);
    return h != 192;
}
