// A histogram of doubles, with one lock for each bucket, in the pattern that also works within a warp.
__global__ void histogram(const int *values, volatile double *weight, int *locks) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int bucket = values[i % 8] % 4;
    bool done = false;
    while (!done) {  // waits: lock
        if (atomicExch(&locks[bucket], 1) == 0) {  // waits: lock
            __threadfence();
            // return if: weight[bucket] > 5.0
            weight[bucket] += 0.5;
            __threadfence();
            atomicExch(&locks[bucket], 0);  // serves: lock
            done = true;  // serves: lock
        }
    }
}

int main() {
    int h_values[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    int *values, *locks;
    double *weight;
    cudaMalloc(&values, sizeof h_values);
    cudaMalloc(&locks, 16 * sizeof(int));
    cudaMalloc(&weight, 4 * sizeof(double));
    cudaMemcpy(values, h_values, sizeof h_values, cudaMemcpyHostToDevice);
    cudaMemset(weight, 0, 4 * sizeof(double));
    cudaMemset(locks, 0, 16 * sizeof(int));  // serves: lock
    histogram<<<2, 32>>>(values, weight, locks);
    double h;
    cudaMemcpy(&h, weight, sizeof h, cudaMemcpyDeviceToHost);
    return h != 8.0;
}
