struct Ring {
    volatile int *head, *tail;
    int *slots;
};

__global__ void produce(Ring ring, int count) {
    for (int item = 0; item < count; ++item) {
        while (*ring.head - *ring.tail == 8) {}
        ring.slots[item % 8] = item;
        *ring.head = item + 1;
    }
}

int main() {
    int *head, *tail, *slots;
    cudaMalloc(&head, sizeof(int));
    cudaMalloc(&tail, sizeof(int));
    cudaMalloc(&slots, 8 * sizeof(int));
    cudaMemset(head, 0, sizeof(int));
    cudaMemset(tail, 0, sizeof(int));
    produce<<<1, 1>>>(Ring{head, tail, slots}, 100);
    cudaDeviceSynchronize();
}
