// One kernel collects log records into a ring; another ships them in batches.
#include <cstdio>

const unsigned CAPACITY = 8, BATCH = 10, RECORDS = 20;
struct Ring { volatile unsigned head, tail, slot[CAPACITY]; unsigned shipped; };

__global__ void collect(Ring *r) {
    for (unsigned n = 0; n < RECORDS; n++) {
        while (n - r->tail >= CAPACITY) {}
        r->slot[n % CAPACITY] = n + 1;
        __threadfence();
        r->head = n + 1;
    }
}

__global__ void ship(Ring *r) {
    for (unsigned n = 0; n < RECORDS; n += BATCH) {
        while (r->head - n < BATCH) {}
        __threadfence();
        for (unsigned k = 0; k < BATCH; k++) r->shipped += r->slot[(n + k) % CAPACITY];
        __threadfence();
        r->tail = n + BATCH;
    }
}

int main() {
    // Load both kernels now: lazy loading could keep them from running together.
    cudaFuncAttributes attr;
    cudaFuncGetAttributes(&attr, collect);
    cudaFuncGetAttributes(&attr, ship);
    Ring *ring;
    cudaMalloc(&ring, sizeof(Ring));
    cudaMemset(ring, 0, sizeof(Ring));
    cudaStream_t in, out;
    cudaStreamCreate(&in);
    cudaStreamCreate(&out);
    collect<<<1, 1, 0, in>>>(ring);
    ship<<<1, 1, 0, out>>>(ring);
    cudaDeviceSynchronize();
    unsigned shipped;
    cudaMemcpy(&shipped, &ring->shipped, sizeof shipped, cudaMemcpyDeviceToHost);
    printf("shipped %u\n", shipped);
}
