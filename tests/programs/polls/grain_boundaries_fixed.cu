// Each warp grows its own grain and then pushes on the boundary of the next one.
#include <cstdio>

#define GRAINS 5

__device__ __noinline__ void grab(int *m) {
    while (atomicExch(m, 1) == 1)
        ;
    __threadfence_block();
}

__device__ __noinline__ void drop(int *m) {
    __threadfence_block();
    atomicExch(m, 0);
}

__global__ void grow(int *result) {
    __shared__ int mutex[GRAINS];
    __shared__ volatile int area[GRAINS];
    int me = threadIdx.y, next = (me + 1) % GRAINS;
    bool leader = threadIdx.x == 0;
    if (leader) mutex[me] = 0;
    __syncthreads();
    if (leader) {
        grab(&mutex[me]);
        area[me] = 10 * (me + 1);
        drop(&mutex[me]);
    }
    __syncthreads();
    if (leader) {
        grab(&mutex[next]);
        area[next] += min(me + 1, 4);
        drop(&mutex[next]);
    }
    __syncthreads();
    if (leader) result[me] = area[me];
}

int main() {
    int h[GRAINS], *d;
    cudaMalloc((void **)&d, sizeof(h));
    grow<<<1, dim3(32, GRAINS)>>>(d);
    cudaMemcpy(h, d, sizeof(h), cudaMemcpyDeviceToHost);
    printf("%d %d %d %d %d\n", h[0], h[1], h[2], h[3], h[4]);
    return 0;
}
