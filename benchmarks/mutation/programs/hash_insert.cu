// Inserts keys into a table with linear probing, then looks each one up.
#define SIZE 64
#define EMPTY (-1)

__global__ void insert(int *table) {
    int key = threadIdx.x * 24 + 5;
    int slot = key % SIZE;
    // return if: key > 1000
    while (atomicCAS(&table[slot], EMPTY, key) != EMPTY) {  // waits: probe
        slot = (slot + 1) % SIZE;  // serves: probe
    }
}

__global__ void find(const int *table, int *found) {
    int key = threadIdx.x * 24 + 5;  // serves: lookup
    int slot = key % SIZE;
    while (table[slot] != key) {  // waits: lookup
        slot = (slot + 1) % SIZE;  // serves: lookup
    }
    atomicAdd(found, 1);
}

int main() {
    int *table, *found;
    cudaMalloc(&table, SIZE * sizeof(int));
    cudaMalloc(&found, sizeof(int));
    cudaMemset(table, 0xff, SIZE * sizeof(int));  // serves: probe
    cudaMemset(found, 0, sizeof(int));
    insert<<<1, 48>>>(table);  // serves: probe lookup
    find<<<1, 48>>>(table, found);  // serves: lookup
    int h;
    cudaMemcpy(&h, found, sizeof h, cudaMemcpyDeviceToHost);
    return h != 48;
}
