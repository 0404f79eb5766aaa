// A producer and a consumer run in two streams, and pass chunks through a counter.
struct Job {
    int chunks;
    int stride;
};

__global__ void produce(volatile int *ready, volatile int *data, Job job) {
    for (int c = 0; c < job.chunks; c++) {  // serves: chunk
        data[c * job.stride + threadIdx.x] = 1;
        __threadfence();
        __syncthreads();
        // return if: c == 2
        if (threadIdx.x == 0) *ready = c + 1;  // serves: chunk
    }
}

__global__ void consume(volatile int *ready, volatile int *data, int chunks, int *total) {
    for (int c = 0; c < chunks; c++) {  // serves: chunk
        while (*ready <= c) {}  // waits: chunk
        atomicAdd(total, data[c * 32 + threadIdx.x]);
    }
}

int main() {
    Job job;
    job.chunks = 4;  // serves: chunk
    job.stride = 32;
    int wanted = 4;  // serves: chunk
    int *ready, *data, *total;
    cudaMalloc(&ready, sizeof(int));
    cudaMalloc(&data, 512 * sizeof(int));
    cudaMalloc(&total, sizeof(int));
    cudaMemset(ready, 0, sizeof(int));
    cudaMemset(total, 0, sizeof(int));
    cudaStream_t a, b;
    cudaStreamCreateWithFlags(&a, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&b, cudaStreamNonBlocking);
    cudaDeviceSynchronize();
    produce<<<1, 32, 0, a>>>(ready, data, job);  // serves: chunk
    consume<<<1, 32, 0, b>>>(ready, data, wanted, total);
    cudaDeviceSynchronize();
    int h;
    cudaMemcpy(&h, total, sizeof h, cudaMemcpyDeviceToHost);
    return h != 128;
}
