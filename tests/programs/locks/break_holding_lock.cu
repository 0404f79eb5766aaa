__global__ void worker(int *mutex, volatile int *head, int *out, int n) {
    while (true) {
        while (atomicExch(mutex, 1) == 1) {}
        int job = *head;
        if (job >= n) break;
        *head = job + 1;
        __threadfence();
        atomicExch(mutex, 0);
        out[job] = job * job;
    }
}
int main() {
    int *d;
    cudaMalloc(&d, 1024 * sizeof(int));
    cudaMemset(d, 0, 1024 * sizeof(int));
    worker<<<4, 1>>>(d, d + 1, d + 512, 20);
    cudaDeviceSynchronize();
}
