// One block at a time may use the scratch area.
struct Semaphore {
    int permits;

    __device__ void down() {
        while (atomicSub(&permits, 1) <= 0) {  // waits: permit
            atomicAdd(&permits, 1);  // serves: permit
            while (*(volatile int *)&permits <= 0) {}  // waits: permit
        }
    }

    __device__ void up() {
        atomicAdd(&permits, 1);  // serves: permit
    }
};

__global__ void use_scratch(Semaphore *sem, int *uses) {
    if (threadIdx.x == 0) sem->down();  // waits: permit
    __syncthreads();  // serves: permit
    // return if: blockIdx.x % 2 == 0
    atomicAdd(uses, 1);
    __syncthreads();  // serves: permit
    if (threadIdx.x == 0) sem->up();  // serves: permit
}

int main() {
    Semaphore init = {1};  // serves: permit
    Semaphore *sem;
    int *uses;
    cudaMalloc(&sem, sizeof init);
    cudaMalloc(&uses, sizeof(int));
    cudaMemset(uses, 0, sizeof(int));
    cudaMemcpy(sem, &init, sizeof init, cudaMemcpyHostToDevice);  // serves: permit
    use_scratch<<<6, 64>>>(sem, uses);
    int h;
    cudaMemcpy(&h, uses, sizeof h, cudaMemcpyDeviceToHost);
    return h != 384;
}
