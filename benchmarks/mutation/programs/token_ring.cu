// A token goes round the blocks, twice.
__global__ void circulate(volatile int *token, int *visits, int laps) {
    if (threadIdx.x == 0) {
        int next = (blockIdx.x + 1) % gridDim.x;  // serves: token
        for (int lap = 0; lap < laps; lap++) {
            while (*token != blockIdx.x) {  // waits: token
                __nanosleep(50);
            }
            atomicAdd(visits, 1);
            // return if: lap == 1 && blockIdx.x == 2
            *token = next;  // serves: token
        }
    }
    __syncthreads();
}

int main() {
    int *d_token, *d_visits;
    cudaMalloc((void **)&d_token, sizeof(int));
    cudaMalloc((void **)&d_visits, sizeof(int));
    cudaMemset(d_token, 0, sizeof(int));  // serves: token
    cudaMemset(d_visits, 0, sizeof(int));
    circulate<<<5, 32>>>(d_token, d_visits, 2);
    int visits;
    cudaMemcpy(&visits, d_visits, sizeof(int), cudaMemcpyDeviceToHost);
    return visits != 10;
}
