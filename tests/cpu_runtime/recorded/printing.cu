// Where device output lands among the host's.
#include <unistd.h>
#include "show.h"

__global__ void say(int n) { printf("device %d\n", n); }
__global__ void quiet() {}

int main() {
    int *d, *e, n = 0;
    cudaEvent_t event;
    cudaMalloc(&d, 4);
    cudaEventCreate(&event);
    quiet<<<1, 1>>>();
    for (int step = 0; step < 12; step++) {
        say<<<1, 1>>>(step);
        usleep(150000);
        if (step == 1) quiet<<<1, 1>>>();
        if (step == 2) cudaMalloc(&e, 4);
        if (step == 3) cudaMemset(d, 0, 4);
        if (step == 4) cudaMemcpy(d, &n, 4, cudaMemcpyHostToDevice);
        if (step == 5) cudaMemcpy(e, d, 4, cudaMemcpyDeviceToDevice);
        if (step == 6) cudaStreamQuery(0);
        if (step == 7) cudaEventRecord(event), cudaEventSynchronize(event);
        if (step == 8) cudaGetLastError();
        if (step == 9) cudaMemcpyAsync(&n, d, 4, cudaMemcpyDeviceToHost);
        if (step == 10) cudaFree(e);
        if (step == 11) cudaFree(nullptr);
        printf("host %d\n", step);
        cudaDeviceSynchronize();
    }
    say<<<1, 1>>>(99);
    printf("host ends\n");
}
