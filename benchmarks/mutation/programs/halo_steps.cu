// Blocks on a ring keep in step with their two neighbours only, by publishing their step numbers.
__global__ void advance(volatile int *step_of, int steps) {
    int left = (blockIdx.x + gridDim.x - 1) % gridDim.x;  // serves: left
    int right = (blockIdx.x + 1) % gridDim.x;  // serves: right
    for (int step = 1; step <= steps; step++) {
        __syncthreads();
        if (threadIdx.x == 0) {  // serves: left right
            __threadfence();
            // return if: step == steps && blockIdx.x == 0
            step_of[blockIdx.x] = step;  // serves: left right
            while (step_of[left] < step) {}  // waits: left
            while (step_of[right] < step) {}  // waits: right
        }
    }
}

int main() {
    int *step_of;
    cudaMalloc(&step_of, 64 * sizeof(int));
    cudaMemset(step_of, 0, 64 * sizeof(int));
    advance<<<4, 32>>>(step_of, 4);
    int h;
    cudaMemcpy(&h, step_of + 3, sizeof h, cudaMemcpyDeviceToHost);
    return h != 4;
}
