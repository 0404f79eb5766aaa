// Forward substitution without barriers: a row starts when its count of unsolved inputs reaches zero.
#define N 6

__global__ void solve(volatile float *x, int *missing) {
    int row = blockIdx.x;
    if (threadIdx.x != 0) return;
    while (atomicAdd(&missing[row], 0) != 0) {}  // waits: inputs
    float sum = 1.0f;
    for (int c = 0; c < row; c++) sum += x[c];
    x[row] = sum;
    __threadfence();
    // return if: sum > 3.0f
    for (int below = row + 1; below < N; below++) {  // serves: inputs
        atomicSub(&missing[below], 1);  // serves: inputs
    }
}

int main() {
    int degree[16] = {};
    for (int r = 0; r < N; r++) {
        degree[r] = r;  // serves: inputs
    }
    float *x;
    int *missing;
    cudaMalloc(&x, N * sizeof(float));
    cudaMalloc(&missing, sizeof degree);
    cudaMemset(missing, 0, sizeof degree);
    cudaMemcpy(missing, degree, sizeof degree, cudaMemcpyHostToDevice);  // serves: inputs
    solve<<<N, 32>>>(x, missing);
    float h;
    cudaMemcpy(&h, x + N - 1, sizeof h, cudaMemcpyDeviceToHost);
    return h != 32.0f;
}
