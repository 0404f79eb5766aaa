// Moves money between accounts, taking the two locks in order.
struct Account {
    int lock;
    int balance;
};

__device__ void acquire(Account *a) {
    while (atomicCAS(&a->lock, 0, 1) != 0) {}  // waits: lock
    __threadfence();
}

__device__ void release(Account *a) {
    __threadfence();
    atomicExch(&a->lock, 0);  // serves: lock
}

__global__ void transfer(Account *accounts, int n) {
    if (threadIdx.x != 0) return;
    int from = blockIdx.x % n;
    int to = (from + 1) % n;  // serves: lock
    int first = min(from, to);
    int second = max(from, to);
    acquire(&accounts[first]);  // waits: lock
    acquire(&accounts[second]);  // waits: lock
    volatile Account *v = accounts;
    // return if: v[from].balance < 0
    v[from].balance -= 10;
    v[to].balance += 10;
    release(&accounts[second]);  // serves: lock
    release(&accounts[first]);  // serves: lock
}

int main() {
    Account *accounts;
    cudaMalloc(&accounts, 4 * sizeof(Account));
    cudaMemset(accounts, 0, 4 * sizeof(Account));  // serves: lock
    transfer<<<8, 32>>>(accounts, 4);
    Account h[4];
    cudaMemcpy(h, accounts, sizeof h, cudaMemcpyDeviceToHost);
    return h[0].balance != 0 || h[3].balance != 0;
}
