// The arrival counter is never reset: each launch is told the count that ends its barrier.
__constant__ unsigned target;

__global__ void step(unsigned *arrivals, int *work) {
    atomicAdd(work, 1);
    __syncthreads();
    if (threadIdx.x == 0) {  // serves: epoch
        // return if: blockIdx.x == 3
        atomicAdd(arrivals, 1u);  // serves: epoch
        unsigned seen;
        do {  // waits: epoch
            seen = *(volatile unsigned *)arrivals;  // waits: epoch
        } while (seen != target);  // waits: epoch
    }
    __syncthreads();
}

int main() {
    unsigned *arrivals;
    int *work;
    cudaMalloc(&arrivals, sizeof(unsigned));
    cudaMalloc(&work, sizeof(int));
    cudaMemset(arrivals, 0, sizeof(unsigned));  // serves: epoch
    cudaMemset(work, 0, sizeof(int));
    for (int launch = 0; launch < 3; launch++) {
        unsigned goal = 4 * (launch + 1);  // serves: epoch
        cudaMemcpyToSymbol(target, &goal, sizeof goal);  // serves: epoch
        step<<<4, 32>>>(arrivals, work);  // serves: epoch
    }
    int h;
    cudaMemcpy(&h, work, sizeof h, cudaMemcpyDeviceToHost);
    return h != 384;
}
