// One warp counts idle ticks while another does the work.
#include <stdio.h>

__global__ void measure(volatile unsigned *ticks, int n, int *result)
{
    __shared__ bool finished;
    if (threadIdx.x == 0) finished = false;
    __syncthreads();

    if (threadIdx.x == 0) {
        unsigned t = 0;
        while (!finished)
            *ticks = ++t;
    } else if (threadIdx.x == 32) {
        while (*ticks < 3) {} // let the meter start
        int sum = 0;
        for (int i = 1; i <= n; i++) sum += i;
        *result = sum;
        finished = true;
    }
}

int main()
{
    unsigned *ticks;
    int result, *d_result;
    cudaMalloc(&ticks, sizeof(unsigned));
    cudaMalloc(&d_result, sizeof(int));
    cudaMemset(ticks, 0, sizeof(unsigned));
    measure<<<1, 64>>>(ticks, 100, d_result);
    cudaMemcpy(&result, d_result, sizeof(int), cudaMemcpyDeviceToHost);
    printf("result %d\n", result);
    return 0;
}
