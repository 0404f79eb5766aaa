#include <thread>
#include "show.h"

__global__ void await(volatile int *flag) { while (*flag == 0) {} }
__global__ void put(int *p, int value) { *p = value; }
__global__ void append(int *p, int digit) { *p = *p * 10 + digit; }
__global__ void say(int n) { printf("device %d\n", n); }
void host_append(void *p) { *(int *)p = *(int *)p * 10 + 9; }
void callback(cudaStream_t, cudaError_t status, void *p) { printf("callback %d sees %d\n", status, *(int *)p); }

int main() {
    cudaStream_t blocking, other, apart;
    cudaEvent_t start, stop, untimed;
    cudaFuncAttributes attributes;
    int *flag, *d, value = 4, priority;
    unsigned flags;
    float ms;
    // Loading a kernel lazily may wait for those that run.
    cudaFuncGetAttributes(&attributes, put);
    cudaFuncGetAttributes(&attributes, append);
    cudaMallocHost(&flag, 8);
    cudaMalloc(&d, 8);
    cudaMemset(d, 0, 8);
    cudaStreamCreate(&blocking);
    SHOW(cudaStreamCreateWithFlags(&other, 6));
    cudaStreamCreate(&other);
    SHOW(cudaStreamCreateWithPriority(&apart, cudaStreamNonBlocking, -100));
    cudaStreamGetFlags(apart, &flags);
    cudaStreamGetPriority(apart, &priority);
    printf("%u %d\n", flags, priority);
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming);
    SHOW(cudaEventQuery(start));
    SHOW(cudaEventSynchronize(start));
    SHOW(cudaEventElapsedTime(&ms, start, stop));
    SHOW(cudaEventRecord(nullptr));
    SHOW(cudaStreamDestroy(0));

    *flag = 0;
    cudaEventRecord(start, blocking);
    await<<<1, 1, 0, blocking>>>(flag);
    cudaEventRecord(stop, blocking);
    cudaEventRecord(untimed, blocking);
    SHOW(cudaStreamQuery(blocking));
    SHOW(cudaStreamQuery(other));
    SHOW(cudaStreamQuery(0));
    SHOW(cudaEventQuery(stop));
    SHOW(cudaEventElapsedTime(&ms, start, stop));
    append<<<1, 1, 0, other>>>(d, 1);
    SHOW(cudaStreamSynchronize(other));
    append<<<1, 1>>>(d, 3);
    SHOW(cudaStreamQuery(other));
    append<<<1, 1, 0, other>>>(d, 4);
    SHOW(cudaMemcpyAsync(d + 1, &value, 4, cudaMemcpyHostToDevice, other));
    value = 5;
    append<<<1, 1, 0, apart>>>(d, 2);
    put<<<1, 1, 0, apart>>>(flag, 1);
    SHOW(cudaDeviceSynchronize());
    printf("%d %d\n", fetch(d), fetch(d + 1));
    SHOW(cudaEventElapsedTime(&ms, start, stop));
    printf("%d\n", ms > 0);
    SHOW(cudaEventElapsedTime(&ms, start, untimed));

    flag[0] = flag[1] = 0;
    await<<<1, 1, 0, apart>>>(flag);
    append<<<1, 1, 0, apart>>>(flag + 1, 1);
    cudaEventRecord(untimed, apart);
    cudaStreamWaitEvent(other, untimed);
    cudaLaunchHostFunc(other, host_append, flag + 1);
    append<<<1, 1, 0, other>>>(flag + 1, 2);
    cudaStreamAddCallback(other, callback, flag + 1, 0);
    SHOW(cudaStreamDestroy(other));
    *(volatile int *)flag = 1;
    cudaDeviceSynchronize();

    put<<<1, 1, 0, blocking>>>(d, 8);
    cudaMemcpyAsync(&value, d, 4, cudaMemcpyDeviceToHost, blocking);
    printf("%d\n", value);
    put<<<1, 1, 0, cudaStreamPerThread>>>(d, 6);
    printf("%d\n", fetch(d));
    put<<<1, 1, 0, blocking>>>(d, 7);
    while (cudaStreamQuery(blocking) == cudaErrorNotReady) {}
    cudaSetDevice(7);
    std::thread([&] { printf("%d %d\n", cudaPeekAtLastError(), fetch(d)); }).join();
    printf("%d\n", cudaGetLastError());

    say<<<1, 1>>>(1);
    printf("host 1\n");
    cudaDeviceSynchronize();
    say<<<1, 1>>>(2);
    printf("host 2\n");
    fetch(d);
    printf("host 3\n");
    say<<<1, 1>>>(3);
    cudaStreamSynchronize(0);
    printf("host 4\n");
    say<<<1, 1>>>(4);
    cudaFree(d);
    printf("host 5\n");
    say<<<1, 1>>>(5);
    cudaDeviceReset();
    printf("host 6\n");
}
