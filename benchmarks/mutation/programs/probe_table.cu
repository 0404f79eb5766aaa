// Inserts keys by linear probing, and then looks them up.
#define EMPTY -1

__global__ void insert(int *table, int capacity, int n) {
    int key = blockIdx.x * blockDim.x + threadIdx.x;
    if (key >= n) return;  // serves: slot
    int slot = (key * 7) % 16;
    while (true) {  // waits: slot
        int old = atomicCAS(&table[slot], EMPTY, key);  // waits: slot
        if (old == EMPTY || old == key) break;  // waits: slot
        slot = (slot + 1) % capacity;  // serves: slot
    }
}

__global__ void find(const int *table, int capacity, int n, int *found) {
    int key = threadIdx.x;
    if (key >= n) return;  // serves: key
    int slot = (key * 7) % 16;
    while (table[slot] != key) {  // waits: key
        slot = (slot + 1) % capacity;  // serves: key
    }
    atomicAdd(found, 1);
}

int main() {
    int keys = 48;  // serves: slot
    int capacity = 64;  // serves: slot
    int *table, *found;
    cudaMalloc(&table, capacity * sizeof(int));
    cudaMalloc(&found, sizeof(int));
    cudaMemset(table, 0xff, capacity * sizeof(int));  // serves: slot
    cudaMemset(found, 0, sizeof(int));
    insert<<<2, 64>>>(table, capacity, keys);  // serves: key
    find<<<1, 64>>>(table, capacity, keys, found);
    int h;
    cudaMemcpy(&h, found, sizeof h, cudaMemcpyDeviceToHost);
    return h != 48;
}
