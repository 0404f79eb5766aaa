// Linear probing that never moves on to the next slot.
#define EMPTY -1

__global__ void insert(int *table, int capacity, int n) {
    int key = blockIdx.x * blockDim.x + threadIdx.x;
    if (key >= n) return;
    int slot = (key * 7) % 16;
    while (true) {
        int old = atomicCAS(&table[slot], EMPTY, key);
        if (old == EMPTY || old == key) break;
        slot = (slot + 0) % capacity;
    }
}

__global__ void find(const int *table, int capacity, int n, int *found) {
    int key = threadIdx.x;
    if (key >= n) return;
    int slot = (key * 7) % 16;
    while (table[slot] != key) {
        slot = (slot + 1) % capacity;
    }
    atomicAdd(found, 1);
}

int main() {
    int keys = 48;
    int capacity = 64;
    int *table, *found;
    cudaMalloc(&table, capacity * sizeof(int));
    cudaMalloc(&found, sizeof(int));
    cudaMemset(table, 0xff, capacity * sizeof(int));
    cudaMemset(found, 0, sizeof(int));
    insert<<<2, 64>>>(table, capacity, keys);
    find<<<1, 64>>>(table, capacity, keys, found);
    int h;
    cudaMemcpy(&h, found, sizeof h, cudaMemcpyDeviceToHost);
    return h != 48;
}
