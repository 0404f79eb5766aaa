// A ticket lock whose first ticket is not the first to be served.
struct TicketLock {
    unsigned next;
    unsigned serving;
};

__global__ void append(TicketLock *lock, int *log, int *length) {
    if (threadIdx.x % 32 != 0) return;
    unsigned mine = atomicAdd(&lock->next, 1u);
    while (*(volatile unsigned *)&lock->serving != mine) {}
    __threadfence();
    int at = *(volatile int *)length;

    log[at] = blockIdx.x;
    *(volatile int *)length = at + 1;
    __threadfence();
    atomicAdd(&lock->serving, 1u);
}

int main() {
    TicketLock fresh;
    fresh.next = 1;
    fresh.serving = 0;
    TicketLock *lock;
    int *log, *length;
    cudaMalloc(&lock, sizeof fresh);
    cudaMalloc(&log, 64 * sizeof(int));
    cudaMalloc(&length, sizeof(int));
    cudaMemset(length, 0, sizeof(int));
    cudaMemcpy(lock, &fresh, sizeof fresh, cudaMemcpyHostToDevice);
    append<<<4, 64>>>(lock, log, length);
    int h;
    cudaMemcpy(&h, length, sizeof h, cudaMemcpyDeviceToHost);
    return h != 8;
}
