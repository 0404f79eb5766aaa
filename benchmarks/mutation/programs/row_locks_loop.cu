// Rows are guarded by locks that are free at 1, which the host fills in a loop.
struct Row {
    int free;
    int total;
};

__device__ void add_to(Row *row, int amount) {
    while (atomicCAS(&row->free, 1, 0) != 1) {}  // waits: row
    __threadfence();
    // return if: amount == 0
    *(volatile int *)&row->total += amount;
    __threadfence();
    atomicExch(&row->free, 1);  // serves: row
}

__global__ void scatter(Row *rows, int count) {
    if (threadIdx.x % 16 == 0) {
        int which = (blockIdx.x + threadIdx.x / 16) % count;  // serves: row
        add_to(&rows[which], blockIdx.x);  // waits: row
    }
}

int main() {
    const int count = 4;
    Row h[8] = {};
    for (int r = 0; r < count; r++) {  // serves: row
        h[r].free = 1;  // serves: row
        h[r].total = 0;
    }
    Row *rows;
    cudaMalloc(&rows, sizeof h);
    size_t bytes = 4 * sizeof(Row);  // serves: row
    cudaMemcpy(rows, h, bytes, cudaMemcpyHostToDevice);  // serves: row
    scatter<<<6, 32>>>(rows, count);
    cudaMemcpy(h, rows, sizeof h, cudaMemcpyDeviceToHost);
    return h[0].total != 7;
}
