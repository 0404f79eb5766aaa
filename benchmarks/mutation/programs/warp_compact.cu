// Keeps the multiples of three. One lane of each warp reserves the room and tells the others.
__global__ void compact(int *out, int *size) {
    __shared__ int kept;
    if (threadIdx.x == 0) kept = 0;
    __syncthreads();
    int value = threadIdx.x;
    int lane = threadIdx.x % 32;
    unsigned voters = __ballot_sync(0xffffffff, value % 3 == 0);  // serves: share
    if (value % 3 == 0) {  // serves: share
        int leader = __ffs(voters) - 1;
        int base = 0;
        if (lane == leader) base = atomicAdd(&kept, __popc(voters));
        base = __shfl_sync(voters, base, leader);  // waits: share
        out[base + __popc(voters & ((1u << lane) - 1))] = value;
        __syncwarp(voters);  // waits: share
    }
    __syncthreads();
    if (threadIdx.x == 0) *size = kept;
}

int main() {
    int *out, *size;
    cudaMalloc(&out, 256 * sizeof(int));
    cudaMalloc(&size, sizeof(int));
    compact<<<1, 64>>>(out, size);
    int h;
    cudaMemcpy(&h, size, sizeof h, cudaMemcpyDeviceToHost);
    return h != 22;
}
