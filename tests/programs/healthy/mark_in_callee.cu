#include <cstdio>

__device__ __noinline__ void mark_next(volatile int *marks) {
    int at = marks[0];
    marks[at + 1] = 1;
    marks[0] = at + 1;
}

__global__ void mark_all(volatile int *marks, int n) {
    while (marks[n] == 0) mark_next(marks);
}

int main() {
    const int n = 2000000;
    int *marks;
    cudaMalloc(&marks, (n + 1) * sizeof(int));
    cudaMemset(marks, 0, (n + 1) * sizeof(int));
    mark_all<<<1, 1>>>(marks, n);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
