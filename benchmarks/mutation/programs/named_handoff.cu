// A producer warp hands tiles to a consumer warp through two named barriers, while a third waits for the end.
__global__ void handoff(int *out, int tiles) {
    __shared__ int tile[32];
    __shared__ int total;
    int warp = threadIdx.x / 32;  // serves: full empty
    int lane = threadIdx.x % 32;
    if (threadIdx.x == 0) total = 0;
    __syncthreads();
    if (warp == 0) {  // serves: full empty
        for (int t = 0; t < tiles; t++) {  // serves: full empty
            tile[lane] = t;
            asm volatile("bar.arrive 1, 64;" ::: "memory");  // serves: full
            asm volatile("bar.sync 2, 64;" ::: "memory");  // waits: empty
        }
    } else if (warp == 1) {  // serves: full empty
        for (int t = 0; t < tiles; t++) {  // serves: full empty
            asm volatile("bar.sync 1, 64;" ::: "memory");  // waits: full
            atomicAdd(&total, tile[lane]);
            // return if: t == 1
            asm volatile("bar.arrive 2, 64;" ::: "memory");  // serves: empty
        }
    }
    __syncthreads();
    if (threadIdx.x == 64) *out = total;
}

int main() {
    int *out;
    cudaMalloc(&out, sizeof(int));
    handoff<<<1, 96>>>(out, 3);
    int h;
    cudaMemcpy(&h, out, sizeof h, cudaMemcpyDeviceToHost);
    return h != 96;
}
