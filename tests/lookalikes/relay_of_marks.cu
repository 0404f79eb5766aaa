#include <cstdio>

__global__ void relay(volatile int *marks, int n) {
    int at = blockIdx.x;
    while (marks[0] == 0) {
        if (at == n - 1 || marks[at + 1]) marks[at] = 1;
    }
}

int main() {
    int *marks;
    cudaMalloc(&marks, 200sizeof(int));
    cudaMemset(marks, 0, 200sizeof(int));
    relay<<<2000, 1>>>(marks, 2000);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
