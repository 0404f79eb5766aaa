// An array queue lock: each block spins on a slot of its own, and wakes the next.
struct QueueLock {
    unsigned tail;
    int may_enter[16];
};

__device__ unsigned enter(QueueLock *lock) {
    unsigned slot = atomicAdd(&lock->tail, 1) % 8;  // serves: slot
    while (((volatile int *)lock->may_enter)[slot] == 0) {}  // waits: slot
    lock->may_enter[slot] = 0;
    __threadfence();
    return slot;
}

__device__ void leave(QueueLock *lock, unsigned slot) {
    __threadfence();
    atomicExch(&lock->may_enter[(slot + 1) % 8], 1);  // serves: slot
}

__global__ void best_score(QueueLock *lock, volatile int *best) {
    if (threadIdx.x != 0) return;
    int score = (blockIdx.x * 5) % 7;
    unsigned slot = enter(lock);  // waits: slot
    // return if: score <= *best
    if (score > *best) *best = score;
    leave(lock, slot);  // serves: slot
}

int main() {
    QueueLock h_lock = {};
    h_lock.may_enter[0] = 1;  // serves: slot
    QueueLock *lock;
    int *best;
    cudaMalloc(&lock, sizeof h_lock);
    cudaMalloc(&best, sizeof(int));
    cudaMemset(best, 0, sizeof(int));
    cudaMemcpy(lock, &h_lock, sizeof h_lock, cudaMemcpyHostToDevice);  // serves: slot
    best_score<<<7, 32>>>(lock, best);
    int h;
    cudaMemcpy(&h, best, sizeof h, cudaMemcpyDeviceToHost);
    return h != 6;
}
