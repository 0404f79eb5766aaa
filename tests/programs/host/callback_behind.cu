#include <cstdio>
__global__ void hold(volatile int *go) {
    while (*go == 0) __nanosleep(1000);
}
void CUDART_CB release(void *p) { *(volatile int *)p = 1; }
int main() {
    int *go;
    cudaMallocHost(&go, 4); *go = 0;
    cudaStream_t a, b;
    cudaStreamCreate(&a); cudaStreamCreate(&b);
    hold<<<1, 32, 0, a>>>(go);
    cudaLaunchHostFunc(a, release, go);
    cudaDeviceSynchronize();
    puts("released");
}
