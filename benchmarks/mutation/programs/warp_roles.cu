// One warp loads and the others add, with named barriers whose count comes from the host.
__device__ void wait_at(int id, int count) {
    asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(count) : "memory");  // waits: full empty
}

__device__ void arrive_at(int id, int count) {
    asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(count) : "memory");  // serves: full empty
}

__global__ void pipeline(int *total, int rounds, int members) {
    __shared__ int tile[32];
    int warp = threadIdx.x / 32;  // serves: full empty
    if (warp == 0) {  // serves: full
        for (int r = 0; r < rounds; r++) {  // serves: full
            tile[threadIdx.x % 32] = 1;
            arrive_at(1, members);  // serves: full
            wait_at(2, members);  // waits: empty
        }
    } else {
        for (int r = 0; r < rounds; r++) {  // serves: empty
            wait_at(1, members);  // waits: full
            // return if: warp == 2 && r == 1
            atomicAdd(total, tile[threadIdx.x % 32]);
            arrive_at(2, members);  // serves: empty
        }
    }
}

int main() {
    int adders = 2;  // serves: full empty
    int threads = 96;  // serves: full empty
    int members = 32 * (adders + 1);  // serves: full empty
    int *total;
    cudaMalloc(&total, sizeof(int));
    cudaMemset(total, 0, sizeof(int));
    pipeline<<<1, threads>>>(total, 3, members);
    int h;
    cudaMemcpy(&h, total, sizeof h, cudaMemcpyDeviceToHost);
    return h != 192;
}
