// Permits in managed memory limit how many blocks work at once.
struct Pool {
    int permits;
    int mutex;
    int served;
};

__device__ bool try_enter(Pool *pool) {
    while (atomicExch(&pool->mutex, 1) == 1) {}  // waits: mutex
    volatile Pool *p = pool;
    bool ok = p->permits > 0;  // serves: permit
    if (ok) p->permits -= 1;  // serves: permit
    __threadfence();
    atomicExch(&pool->mutex, 0);  // serves: mutex
    return ok;
}

__device__ void leave(Pool *pool) {
    while (atomicExch(&pool->mutex, 1) == 1) {}  // waits: mutex
    volatile Pool *p = pool;
    p->permits += 1;  // serves: permit
    // return if: p->served == 2
    p->served += 1;
    __threadfence();
    atomicExch(&pool->mutex, 0);  // serves: mutex
}

__global__ void work(Pool *pool) {
    if (threadIdx.x == 0) {
        while (!try_enter(pool)) {}  // waits: permit mutex
        leave(pool);  // serves: permit
    }
}

int main() {
    Pool *pool;
    cudaMallocManaged(&pool, sizeof(Pool));
    pool->permits = 1;  // serves: permit
    pool->mutex = 0;  // serves: mutex
    pool->served = 0;
    work<<<5, 32>>>(pool);
    cudaDeviceSynchronize();
    return pool->served != 5;
}
