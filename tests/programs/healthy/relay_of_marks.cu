#include <cstdio>

__global__ void relay(volatile int *marks, int n) {
    int at = blockIdx.x;
    while (marks[0] == 0) {
        if (at == n - 1 || marks[at + 1]) marks[at] = 1;
    }
}

int main() {
    int *marks;
    cudaMalloc(&marks, 501 * sizeof(int));
    cudaMemset(marks, 0, 501 * sizeof(int));
    relay<<<500, 1>>>(marks, 500);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
