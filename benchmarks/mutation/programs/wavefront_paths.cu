// Counts the paths through a grid. Each block is a cell, and waits for the cells above it and to its left.
const int W = 4;

__global__ void paths(volatile int *count, volatile int *done) {
    int x = blockIdx.x;
    int y = blockIdx.y;
    int cell = y * W + x;  // serves: left up
    if (threadIdx.x == 0) {
        int ways = cell == 0;
        if (x > 0) {  // serves: left
            while (!done[cell - 1]) {}  // waits: left
            ways += count[cell - 1];
        }
        if (y > 0) {  // serves: up
            while (!done[cell - W]) {}  // waits: up
            ways += count[cell - W];
        }
        // return if: ways == 2
        count[cell] = ways;
        __threadfence();
        done[cell] = 1;  // serves: left up
    }
}

int main() {
    int *count, *done;
    cudaMalloc(&count, 64 * sizeof(int));
    cudaMalloc(&done, 64 * sizeof(int));
    cudaMemset(done, 0, 64 * sizeof(int));
    paths<<<dim3(W, 3), 32>>>(count, done);
    int h;
    cudaMemcpy(&h, count + 11, sizeof h, cudaMemcpyDeviceToHost);
    return h != 10;
}
