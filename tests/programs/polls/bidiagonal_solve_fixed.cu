// Synchronisation-free forward substitution: a row waits until the row above it is solved.
#include <cstdio>

constexpr int ROWS = 16, THREADS_PER_ROW = 32;
__device__ volatile double x[ROWS];
__device__ volatile char solved[ROWS];

__global__ void substitute(double rhs) {
    if (threadIdx.x % THREADS_PER_ROW) return;
    const int row = threadIdx.x / THREADS_PER_ROW;
    double above = 0;
    if (row > 0) {
        while (!solved[row - 1]) {}
        __threadfence();
        above = x[row - 1];
    }
    x[row] = rhs + above;
    __threadfence();
    solved[row] = 1;
}

int main() {
    double host[ROWS];
    substitute<<<1, ROWS * THREADS_PER_ROW>>>(1.0);
    cudaMemcpyFromSymbol(host, x, sizeof host);
    printf("%g %g\n", host[0], host[ROWS - 1]);
}
