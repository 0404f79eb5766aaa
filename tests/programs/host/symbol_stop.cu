#include <cstdio>
__device__ volatile int stop;
__global__ void worker() {
    while (stop == 0) {}
}
int main() {
    cudaStream_t s;
    cudaStreamCreate(&s);
    worker<<<4, 32, 0, s>>>();
    int one = 1;
    cudaMemcpyToSymbol(stop, &one, sizeof one);
    cudaStreamSynchronize(s);
    puts("done");
}
