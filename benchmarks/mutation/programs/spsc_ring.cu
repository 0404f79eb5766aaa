// One block produces into a ring buffer, and another consumes.
#define SLOTS 4

struct Ring {
    volatile int head;
    volatile int tail;
    volatile int data[SLOTS];
};

__global__ void pump(Ring *ring, int produce, int consume, int *sum) {
    if (threadIdx.x != 0) return;
    if (blockIdx.x == 0) {  // serves: space item
        for (int i = 0; i < produce; i++) {  // serves: item
            while (ring->head - ring->tail == SLOTS) {}  // waits: space
            ring->data[i % SLOTS] = i;
            __threadfence();
            ring->head = i + 1;  // serves: item
        }
    } else {
        for (int i = 0; i < consume; i++) {  // serves: space item
            while (ring->head <= i) {}  // waits: item
            int value = ring->data[i % SLOTS];
            // return if: value == 5
            *sum += value;
            __threadfence();
            ring->tail = i + 1;  // serves: space
        }
    }
}

int main() {
    Ring *ring;
    int *sum;
    cudaMalloc(&ring, sizeof(Ring));
    cudaMalloc(&sum, sizeof(int));
    cudaMemset(ring, 0, sizeof(Ring));
    cudaMemset(sum, 0, sizeof(int));
    pump<<<2, 32>>>(ring, 12, 12, sum);  // serves: space item
    int h;
    cudaMemcpy(&h, sum, sizeof h, cudaMemcpyDeviceToHost);
    return h != 66;
}
