// The first block to come builds a table, and the others wait until it is ready.
#define UNBUILT 0
#define BUILDING 1

__device__ int table_state = UNBUILT;
__device__ volatile int squares[32];

__global__ void look_up(int *out) {
    __shared__ bool builder;
    if (threadIdx.x == 0) {
        builder = atomicCAS(&table_state, UNBUILT, BUILDING) == UNBUILT;  // serves: built
    }
    __syncthreads();
    if (builder) {
        // return if: threadIdx.x < 2
        squares[threadIdx.x] = threadIdx.x * threadIdx.x;
        __threadfence();
        __syncthreads();  // serves: built
        if (threadIdx.x == 0) atomicExch(&table_state, 2);  // serves: built
    }
    while (atomicOr(&table_state, 0) != 2) {}  // waits: built
    out[blockIdx.x * 32 + threadIdx.x] = squares[31 - threadIdx.x];
}

int main() {
    int *out;
    cudaMalloc(&out, 96 * sizeof(int));
    look_up<<<3, 32>>>(out);
    int stale = 0;  // serves: built
    cudaMemcpyToSymbol(table_state, &stale, sizeof stale);
    look_up<<<3, 32>>>(out);
    int h;
    cudaMemcpy(&h, out + 64, sizeof h, cudaMemcpyDeviceToHost);
    return h != 961;
}
