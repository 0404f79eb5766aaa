// A two-stage pipeline on raw mbarriers: warp 0 fills, warp 1 drains.
typedef unsigned long long u64;

__device__ unsigned address(u64 *bar) {
    return (unsigned)__cvta_generic_to_shared(bar);
}

__device__ void bar_init(u64 *bar, int count) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address(bar)), "r"(count) : "memory");
}

__device__ void bar_arrive(u64 *bar) {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(address(bar)) : "memory");
}

__device__ void bar_wait(u64 *bar, int parity) {
    int done = 0;
    while (!done) {  // waits: full empty
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0,1,0,p; }" : "=r"(done) : "r"(address(bar)), "r"(parity) : "memory");  // waits: full empty
    }
}

__global__ void pipeline(int *out, int steps) {
    __shared__ u64 full[2], empty[2];
    __shared__ int stage[2][32];
    int lane = threadIdx.x % 32;
    if (threadIdx.x < 2) {
        bar_init(&full[threadIdx.x], 32);  // serves: full
        bar_init(&empty[threadIdx.x], 32);  // serves: empty
    }
    __syncthreads();
    int sum = 0;
    for (int k = 0; k < steps; k++) {
        int s = k % 2;
        int phase = (k / 2) & 1;  // serves: full empty
        if (threadIdx.x < 32) {  // serves: full empty
            if (k >= 2) bar_wait(&empty[s], phase ^ 1);  // waits: empty
            stage[s][lane] = k;
            bar_arrive(&full[s]);  // serves: full
        } else {
            bar_wait(&full[s], phase);  // waits: full
            sum += stage[s][lane];
            // return if: lane >= 24
            bar_arrive(&empty[s]);  // serves: empty
        }
    }
    if (threadIdx.x == 32) *out = sum;
}

int main() {
    int *out;
    cudaMalloc(&out, sizeof(int));
    pipeline<<<1, 64>>>(out, 6);  // serves: full empty
    int h;
    cudaMemcpy(&h, out, sizeof h, cudaMemcpyDeviceToHost);
    return h != 15;
}
