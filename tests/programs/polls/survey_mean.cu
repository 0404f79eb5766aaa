// Averages survey answers in one launch; a latch tells thread 0 when the sum is complete.
#include <cstdio>
#include <cuda/latch>
#include <new>

struct Tally {
    cuda::latch<cuda::thread_scope_device> pending;
    int sum = 0;
    __device__ explicit Tally(int n) : pending(n) {}
};

__global__ void prepare(Tally *t, int n) { new (t) Tally(n); }

__global__ void average(Tally *t, int n, int *mean) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    atomicAdd(&t->sum, i);
    t->pending.count_down();
    if (i == 0) {
        t->pending.wait();
        *mean = atomicAdd(&t->sum, 0) / n;
    }
}

int main() {
    const int answers = 100, threads = 64, blocks = (answers + threads - 1) / threads;
    Tally *tally;
    int mean, *d_mean;
    cudaMalloc(&tally, sizeof(Tally));
    cudaMalloc(&d_mean, sizeof mean);
    prepare<<<1, 1>>>(tally, blocks * threads);
    average<<<blocks, threads>>>(tally, answers, d_mean);
    cudaMemcpy(&mean, d_mean, sizeof mean, cudaMemcpyDeviceToHost);
    printf("mean %d\n", mean);
}
