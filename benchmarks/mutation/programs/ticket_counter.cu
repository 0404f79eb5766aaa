// A ticket lock whose state the host copies in from a struct.
struct TicketLock {
    unsigned next;
    unsigned serving;
};

__global__ void append(TicketLock *lock, int *log, int *length) {
    if (threadIdx.x % 32 != 0) return;
    unsigned mine = atomicAdd(&lock->next, 1u);  // serves: turn
    while (*(volatile unsigned *)&lock->serving != mine) {}  // waits: turn
    __threadfence();
    int at = *(volatile int *)length;
    // return if: at >= 6
    log[at] = blockIdx.x;
    *(volatile int *)length = at + 1;
    __threadfence();
    atomicAdd(&lock->serving, 1u);  // serves: turn
}

int main() {
    TicketLock fresh;
    fresh.next = 0;  // serves: turn
    fresh.serving = 0;  // serves: turn
    TicketLock *lock;
    int *log, *length;
    cudaMalloc(&lock, sizeof fresh);
    cudaMalloc(&log, 64 * sizeof(int));
    cudaMalloc(&length, sizeof(int));
    cudaMemset(length, 0, sizeof(int));
    cudaMemcpy(lock, &fresh, sizeof fresh, cudaMemcpyHostToDevice);  // serves: turn
    append<<<4, 64>>>(lock, log, length);
    int h;
    cudaMemcpy(&h, length, sizeof h, cudaMemcpyDeviceToHost);
    return h != 8;
}
