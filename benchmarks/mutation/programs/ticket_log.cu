// Each block appends its number to a log, under a ticket lock.
__device__ unsigned next_ticket;
__device__ volatile unsigned now_serving;
__device__ volatile int length;

__global__ void append(int *log) {
    if (threadIdx.x == 0) {  // serves: turn
        unsigned ticket = atomicAdd(&next_ticket, 1);  // serves: turn
        while (now_serving != ticket) {  // waits: turn
            __nanosleep(20);
        }
        // return if: length >= 3
        log[length] = blockIdx.x;
        length = length + 1;
        __threadfence();
        now_serving = ticket + 1;  // serves: turn
    }
}

int main() {
    int *log;
    cudaMalloc(&log, 256 * sizeof(int));
    unsigned first = 0;  // serves: turn
    cudaMemcpyToSymbol(next_ticket, &first, sizeof first);  // serves: turn
    append<<<6, 32>>>(log);
    int n;
    cudaMemcpyFromSymbol(&n, length, sizeof n);
    return n != 6;
}
