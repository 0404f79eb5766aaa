struct Ring {
    volatile int head, tail, slots[8];
};

__device__ void send(Ring *ring, int value) {
    while (ring->tail - ring->head == 8) {}
    ring->slots[ring->tail % 8] = value;
    ring->tail = ring->tail + 1;
}

__device__ int receive(Ring *ring) {
    while (ring->tail == ring->head) {}
    int value = ring->slots[ring->head % 8];
    ring->head = ring->head + 1;
    return value;
}

__global__ void shift(Ring *rings, int count) {
    for (int i = 0; i < count; ++i) send(rings + (blockIdx.x + 1) % gridDim.x, i);
    for (int i = 0; i < count; ++i) receive(rings + blockIdx.x);
}

int main() {
    Ring *rings;
    cudaMalloc(&rings, 4 * sizeof(Ring));
    cudaMemset(rings, 0, 4 * sizeof(Ring));
    shift<<<4, 1>>>(rings, 12);
    cudaDeviceSynchronize();
}
