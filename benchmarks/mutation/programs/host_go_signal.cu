// The kernel starts early, and waits for the host to hand it a job through pinned memory.
struct Job {
    int go;
    int operand;
    int result;
};

__global__ void wait_for_job(volatile Job *job) {
    __shared__ volatile int operand;
    if (threadIdx.x == 0) operand = 0;
    __syncthreads();
    if (threadIdx.x == 0) {  // serves: relay
        while (job->go != 1) {}  // waits: go
        // return if: job->operand % 2 == 1
        operand = job->operand;  // serves: relay
    }
    if (threadIdx.x == 32) {
        while (operand <= 0) {}  // waits: relay
        job->result = 2 * operand;
    }
}

int main() {
    Job *pinned;
    cudaHostAlloc(&pinned, sizeof(Job), cudaHostAllocMapped);
    *pinned = Job{};
    volatile Job *job = pinned;
    wait_for_job<<<1, 64>>>(job);
    job->operand = 21;  // serves: relay
    __sync_synchronize();
    job->go = 1;  // serves: go
    cudaDeviceSynchronize();
    return job->result != 42;
}
