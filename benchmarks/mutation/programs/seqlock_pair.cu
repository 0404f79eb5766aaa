// A writer updates two values under a sequence lock, and readers retry until they see the last version whole.
struct Versioned {
    unsigned sequence;
    int a;
    int b;
};

__global__ void exchange(volatile Versioned *v, int *sum) {
    if (threadIdx.x != 0) return;
    if (blockIdx.x == 0) {  // serves: read
        for (int i = 1; i <= 3; i++) {  // serves: read
            v->sequence += 1;  // serves: read
            __threadfence();
            v->a = i;  // serves: read
            // return if: i == 2
            v->b = -i;
            __threadfence();
            v->sequence = v->sequence + 1;  // serves: read
        }
    } else {
        unsigned before;
        int a, b;
        do {  // waits: read
            before = v->sequence;  // waits: read
            a = v->a;
            b = v->b;
            __threadfence();
        } while (before % 2 == 1 || before != v->sequence || a < 3);  // waits: read
        atomicAdd(sum, a - b);
    }
}

int main() {
    Versioned *v;
    int *sum;
    cudaMalloc(&v, sizeof(Versioned));
    cudaMalloc(&sum, sizeof(int));
    cudaMemset(v, 0, sizeof(Versioned));  // serves: read
    cudaMemset(sum, 0, sizeof(int));
    exchange<<<3, 32>>>(v, sum);
    int h;
    cudaMemcpy(&h, sum, sizeof h, cudaMemcpyDeviceToHost);
    return h != 12;
}
