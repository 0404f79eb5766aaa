#include <cstdio>
#include <unistd.h>
__global__ void gate(volatile int *go) {
    while (!*go) {}
}
int main() {
    int *go, *result, *one;
    cudaMalloc(&go, 4); cudaMalloc(&result, 4); cudaMallocHost(&one, 4);
    cudaMemset(go, 0, 4); cudaDeviceSynchronize();
    *one = 1;
    cudaStream_t run, ctl;
    cudaStreamCreate(&run); cudaStreamCreate(&ctl);
    gate<<<2, 32, 0, run>>>(go);
    cudaMemcpyAsync(result, one, 4, cudaMemcpyHostToDevice, ctl);
    while (cudaStreamQuery(run) == cudaErrorNotReady) usleep(1000);
    puts("done");
}
