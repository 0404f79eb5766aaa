// The low half of each warp reduces by shuffles, while the high half goes on to the block's barrier.
__global__ void reduce(int *out) {
    __shared__ int partial[4];
    int lane = threadIdx.x & 31;  // serves: shuffle
    int value = threadIdx.x;
    value += __shfl_down_sync(0xffffffff, value, 16);  // waits: fold
    if (lane < 16) {  // serves: shuffle
        const unsigned mask = 0x0000ffff;  // serves: shuffle
        for (int offset = 8; offset > 0; offset >>= 1) {  // waits: halve
            value += __shfl_down_sync(mask, value, offset);  // waits: shuffle
        }
        if (lane == 0) partial[threadIdx.x / 32] = value;
    }
    __syncwarp();  // waits: rejoin
    __syncthreads();
    if (threadIdx.x == 0) *out = partial[0] + partial[1];
}

int main() {
    int *out;
    cudaMalloc(&out, sizeof(int));
    reduce<<<1, 64>>>(out);
    int h;
    cudaMemcpy(&h, out, sizeof h, cudaMemcpyDeviceToHost);
    return h != 2016;
}
