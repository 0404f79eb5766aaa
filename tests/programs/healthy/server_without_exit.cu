#include <cstdio>

#include <unistd.h>

__global__ void serve(volatile int *port) {
    while (true) port[1] = port[0] * 2;
}

int main() {
    volatile int *port;
    cudaHostAlloc((void **)&port, 2 * sizeof(int), cudaHostAllocMapped);
    port[0] = port[1] = 0;
    serve<<<1, 1>>>(port);
    cudaStreamQuery(0);
    usleep(1500000);
    port[0] = 21;
    while (port[1] != 42) {}
    printf("served\n");
    fflush(stdout);
    _exit(0);
}
