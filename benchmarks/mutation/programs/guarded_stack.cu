// A stack behind a lock whose free value is -1, and which a set-up kernel prepares.
struct Stack {
    int owner;
    volatile int top;
    volatile int items[32];
};

__global__ void prepare(Stack *s) {
    s->owner = -1;  // serves: owner
    s->top = 0;
}

__device__ void push(Stack *s, int item) {
    while (atomicCAS(&s->owner, -1, (int)blockIdx.x) != -1) {}  // waits: owner
    __threadfence();
    // return if: s->top >= 4
    s->items[s->top] = item;
    s->top = s->top + 1;
    __threadfence();
    atomicExch(&s->owner, -1);  // serves: owner
}

__global__ void fill(Stack *s) {
    if (threadIdx.x % 32 == 0) push(s, threadIdx.x);  // waits: owner
    __syncthreads();
}

int main() {
    Stack *s;
    cudaMalloc(&s, sizeof(Stack));
    cudaMemset(s, 0, sizeof(Stack));
    prepare<<<1, 1>>>(s);  // serves: owner
    fill<<<4, 64>>>(s);
    Stack h;
    cudaMemcpy(&h, s, sizeof h, cudaMemcpyDeviceToHost);
    return h.top != 8;
}
