// A consumer kernel waits for a producer kernel on another stream.
__global__ void consumer(volatile int *progress, volatile int *items, int n, int *sum) {
    for (int i = 0; i < n; i++) {  // serves: item
        while (*progress < i + 1) {}  // waits: item
        *sum += items[i];
    }
}

__global__ void producer(volatile int *progress, volatile int *items, int n) {
    for (int i = 0; i < n; i++) {  // serves: item
        items[i] = i * i;
        __threadfence();
        // return if: items[i] > 10
        *progress = i + 1;  // serves: item
    }
}

int main() {
    int *progress, *items, *sum;
    cudaMalloc(&progress, sizeof(int));
    cudaMalloc(&items, 16 * sizeof(int));
    cudaMalloc(&sum, sizeof(int));
    cudaMemset(progress, 0, sizeof(int));
    cudaMemset(sum, 0, sizeof(int));
    cudaStream_t a, b;
    cudaStreamCreate(&a);
    cudaStreamCreate(&b);
    producer<<<1, 1, 0, a>>>(progress, items, 6);  // serves: item
    consumer<<<1, 1, 0, b>>>(progress, items, 6, sum);  // serves: item
    cudaDeviceSynchronize();
    int h;
    cudaMemcpy(&h, sum, sizeof h, cudaMemcpyDeviceToHost);
    return h != 55;
}
