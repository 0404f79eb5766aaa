// Two teams of 64 threads, each with a named barrier of its own, meet at the end.
constexpr int TEAM = 64;

__device__ __forceinline__ void team_sync(int id, int threads) {
    asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");  // waits: team
}

__global__ void teams(int *out) {
    __shared__ int sums[4];
    int team = threadIdx.x / TEAM;
    int id = team + 1;
    if (threadIdx.x % TEAM == 0) sums[team] = 0;
    team_sync(id, 64);  // waits: team
    for (int round = 0; round <= team; round++) {
        atomicAdd(&sums[team], 1);
        // return if: threadIdx.x >= 96
        team_sync(id, 64);  // waits: team
    }
    __syncthreads();  // waits: team
    if (threadIdx.x == 0) *out = sums[0] + sums[1];
}

int main() {
    int *out;
    cudaMalloc(&out, sizeof(int));
    teams<<<1, 128>>>(out);  // serves: team
    int h;
    cudaMemcpy(&h, out, sizeof h, cudaMemcpyDeviceToHost);
    return h != 192;
}
