// Sorts in shared memory, until a whole round makes no swap.
__global__ void sort(int *data) {
    __shared__ int s[66];
    __shared__ int swapped;
    int t = threadIdx.x;
    s[t] = (t * 37) % 16;
    bool again;
    do {  // waits: rounds
        __syncthreads();  // serves: rounds
        if (t == 0) swapped = 0;  // serves: rounds
        for (int parity = 0; parity < 2; parity++) {
            __syncthreads();
            if (t % 2 == parity && t < 63 && s[t] > s[t + 1]) {  // serves: rounds
                int held = s[t];
                s[t] = s[t + 1];  // serves: rounds
                s[t + 1] = held;  // serves: rounds
                swapped = 1;
            }
        }
        __syncthreads();  // serves: rounds
        again = swapped != 0;  // serves: rounds
    } while (again);  // waits: rounds
    data[t] = s[t];
}

int main() {
    int *data;
    cudaMalloc(&data, 64 * sizeof(int));
    sort<<<1, 64>>>(data);
    int h[64];
    cudaMemcpy(h, data, sizeof h, cudaMemcpyDeviceToHost);
    return h[3] != 0 || h[60] != 15;
}
