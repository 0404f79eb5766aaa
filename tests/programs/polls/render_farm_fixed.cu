// Persistent workers claim jobs from a queue that block 0 fills.
#include <cstdio>

typedef unsigned long long u64;
static const u64 STOP = ~0ull;
struct Queue { u64 slot[64]; unsigned claimed; u64 cost; };

static __device__ void dispatch(volatile u64 *slot, int jobs) {
    int n = 0;
    while (n < jobs) { slot[n] = u64(n + 1) << 32; ++n; }
    for (int w = 1; w < gridDim.x; ++w) slot[n++] = STOP;
}

__global__ void farm(Queue *q, int jobs) {
    __shared__ u64 job;
    if (blockIdx.x == 0) {
        if (threadIdx.x == 0) dispatch(q->slot, jobs);
        return;
    }
    for (;;) {
        if (threadIdx.x == 0) {
            u64 *mine = q->slot + atomicAdd(&q->claimed, 1), got;
            for (unsigned ns = 32; !(got = atomicOr(mine, 0ull)); ns = min(2 * ns, 4096u)) __nanosleep(ns);
            job = got;
        }
        __syncthreads();
        if (job == STOP) break;
        atomicAdd(&q->cost, job >> 32);
        __syncthreads();
    }
}

int main() {
    Queue host = {}, *q;
    cudaMalloc(&q, sizeof host);
    cudaMemcpy(q, &host, sizeof host, cudaMemcpyHostToDevice);
    puts("dispatching");
    farm<<<4, 32>>>(q, 20);
    cudaMemcpy(&host, q, sizeof host, cudaMemcpyDeviceToHost);
    printf("%llu\n", host.cost);
}
