// Two warps take turns through a word of shared memory.
__global__ void rally(int *hits, int rounds) {
    __shared__ volatile int turn;
    if (threadIdx.x == 0) turn = 0;  // serves: ping pong
    __syncthreads();
    if (threadIdx.x == 0) {  // serves: pong
        for (int r = 0; r < rounds; r++) {  // serves: ping pong
            while (turn != 0) {}  // waits: ping
            hits[0]++;
            turn = 1;  // serves: pong
        }
    }
    if (threadIdx.x == 32) {  // serves: ping
        for (int r = 0; r < rounds; r++) {  // serves: ping pong
            while (turn != 1) {}  // waits: pong
            hits[1]++;
            // return if: hits[1] == 2
            turn = 0;  // serves: ping
        }
    }
}

int main() {
    int *hits;
    cudaMalloc(&hits, 2 * sizeof(int));
    cudaMemset(hits, 0, 2 * sizeof(int));
    rally<<<1, 64>>>(hits, 5);  // serves: ping pong
    int h[2];
    cudaMemcpy(h, hits, sizeof h, cudaMemcpyDeviceToHost);
    return h[0] != 5 || h[1] != 5;
}
