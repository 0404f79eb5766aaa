#include <cstdio>
struct Scratch {
    float *p;
    Scratch(int n) { cudaMalloc(&p, n * sizeof(float)); }
    ~Scratch() { cudaFree(p); }
};
__global__ void server(volatile int *quit) {
    if (threadIdx.x == 0)
        while (!*quit) __nanosleep(200);
    __syncthreads();
}
void prepare() {
    Scratch tmp(1024);
}
int main() {
    int *quit;
    cudaHostAlloc(&quit, 4, cudaHostAllocMapped);
    *quit = 0;
    cudaStream_t s;
    cudaStreamCreateWithFlags(&s, cudaStreamNonBlocking);
    server<<<2, 64, 0, s>>>(quit);
    prepare();
    *(volatile int *)quit = 1;
    cudaStreamSynchronize(s);
    puts("stopped");
}
