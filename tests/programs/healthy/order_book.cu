// Appends orders to one book under an MCS queue lock.
#include <cstdio>

struct Waiter { volatile int next, blocked; };
__device__ Waiter waiters[129];  // 0 means nobody
__device__ int tail;
__device__ volatile int orders;

__global__ void append(int each) {
    const int me = blockIdx.x + 1;
    for (int k = 0; k < each; ++k) {
        waiters[me].next = 0;
        waiters[me].blocked = 1;
        __threadfence();
        if (int before = atomicExch(&tail, me)) {
            __threadfence();
            waiters[before].next = me;
            while (waiters[me].blocked) {}
        }
        __threadfence();
        orders = orders + 1;
        __threadfence();
        if (atomicCAS(&tail, me, 0) == me) continue;
        while (!waiters[me].next) {}
        __threadfence();
        waiters[waiters[me].next].blocked = 0;
    }
}

int main() {
    append<<<128, 1>>>(40);
    int n;
    cudaMemcpyFromSymbol(&n, orders, sizeof n);
    printf("%d\n", n);
}
