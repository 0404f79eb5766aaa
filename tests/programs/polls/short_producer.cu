// A producer in another stream is told to make fewer chunks than the consumer wants.
struct Job {
    int chunks;
    int stride;
};

__global__ void produce(volatile int *ready, volatile int *data, Job job) {
    for (int c = 0; c < job.chunks; c++) {
        data[c * job.stride + threadIdx.x] = 1;
        __threadfence();
        __syncthreads();

        if (threadIdx.x == 0) *ready = c + 1;
    }
}

__global__ void consume(volatile int *ready, volatile int *data, int chunks, int *total) {
    for (int c = 0; c < chunks; c++) {
        while (*ready <= c) {}
        atomicAdd(total, data[c * 32 + threadIdx.x]);
    }
}

int main() {
    Job job;
    job.chunks = 3;
    job.stride = 32;
    int wanted = 4;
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
    produce<<<1, 32, 0, a>>>(ready, data, job);
    consume<<<1, 32, 0, b>>>(ready, data, wanted, total);
    cudaDeviceSynchronize();
    int h;
    cudaMemcpy(&h, total, sizeof h, cudaMemcpyDeviceToHost);
    return h != 128;
}
