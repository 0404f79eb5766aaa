// One program with many behaviours, so that the tests share a build. The first argument chooses one.
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <string>
#include <thread>
#include <vector>
#include <sys/wait.h>
#include <unistd.h>

extern "C" int cufftCreate(int *);

__device__ int level = 7;
__managed__ int total = 5;

__global__ void await(volatile int *flag) { while (*flag == 0) {} }
__global__ void put(int *p, int value) { *p = value; }
__global__ void bump(int *p) { atomicAdd(p, 1); }
__global__ void say_and_await(volatile int *flag) { printf("device %d\n", level); while (*flag == 0) {} }
__global__ void insist(int value) { assert(value > 0); }
__global__ void add_to_total(int *p) { total += *p; }
__global__ void count_for_ever(volatile unsigned *p) { for (;;) p[threadIdx.x] += 1; }

int deep(int n) { volatile char frame[4000] = {}; return frame[n % 7] + (n < 0 ? 0 : deep(n + 1)); }

struct FreedAtExit {
    int *p = nullptr;
    ~FreedAtExit() { if (p) printf("freed %d\n", cudaFree(p)); }
} late;

int main(int argc, char **argv) {
    std::string scenario = argv[1];
    int *d, value = 0;
    cudaStream_t a, b;
    if (scenario == "early-fork") {
        if (fork() == 0) cudaMalloc(&d, 4);
        return wait(nullptr) < 0;
    }
    cudaMalloc(&d, 128);
    cudaMemset(d, 0, 128);
    cudaStreamCreate(&a);
    cudaStreamCreateWithFlags(&b, cudaStreamNonBlocking);
    if (scenario == "echo") {
        std::string word;
        while (std::cin >> word) std::cout << word << "|";
        for (int i = 2; i < argc; i++) printf("[%s]", argv[i]);
        fprintf(stderr, "%s", argv[0]);
        late.p = d;
        exit(3);
    } else if (scenario == "fork") {
        if (fork() == 0) exit(cudaMalloc(&d, 4));
        wait(&value);
        printf("%d %d\n", WEXITSTATUS(value), cudaFree(d));
    } else if (scenario == "managed") {
        cudaMallocManaged(&d, 4);
        *d = 30;
        total += 100;
        cudaMemPrefetchAsync(d, 4, cudaMemLocation{cudaMemLocationTypeDevice, 0}, 0);
        add_to_total<<<1, 1>>>(d);
        cudaDeviceSynchronize();
        printf("%d %d\n", total, cudaGetLastError());
    } else if (scenario == "ignored") {
        cudaMemset(&value, 0, 4);  // memset
        put<<<1, 2000>>>(d, 1);  // launch
        cudaFree(&value);
        cudaGetLastError();
        _exit(0);
    } else if (scenario == "too-large") {
        printf("%d\n", cudaMalloc(&d, 1ull << 40));
    } else if (scenario == "dereference") {
        printf("so far");
        printf("%d\n", d[1]);  // dereference
    } else if (scenario == "bad-copy") {
        cudaMemcpy((void *)64, d, 4, cudaMemcpyDeviceToHost);  // bad-copy
    } else if (scenario == "abort") {
        assert(argc == 9);  // abort
    } else if (scenario == "overflow") {
        return deep(argc);
    } else if (scenario == "cufft") {
        int plan;
        printf("before");
        cufftCreate(&plan);  // cufft
    } else if (scenario == "ipc") {
        cudaIpcMemHandle_t handle;
        cudaIpcGetMemHandle(&handle, d);  // ipc
    } else if (scenario == "sticky") {
        put<<<1, 1>>>(d + 32, 1);
        printf("%s\n", cudaGetErrorString(cudaDeviceSynchronize()));
        cudaGetLastError();
        printf("%d %d\n", cudaMemcpy(&value, d, 4, cudaMemcpyDeviceToHost), cudaFree(d));
        return 1;
    } else if (scenario == "unsynchronised-assert") {
        insist<<<1, 1>>>(0);
    } else if (scenario == "unsynchronised-print") {
        cudaMemset(d, 1, 4);
        say_and_await<<<1, 1>>>(d);
    } else if (scenario == "abandoned") {
        await<<<1, 1>>>(d);
    } else if (scenario == "fresh-heap") {
        int *small = (int *)malloc(400), *large = (int *)malloc(40000);
        for (int i = 0; i < 10000; i++) value += (large[i] != 0) + (small[i % 100] != 0);
        printf("%s\n", value < 1000 ? "zero" : "used");
    } else if (scenario == "read-only-copy") {
        put<<<1, 1>>>(d, 1);
        cudaMemcpyAsync((void *)"text", d, 4, cudaMemcpyDeviceToHost);  // read-only-copy
    } else if (scenario == "printed") {
        printf("host, with no newline: ");
        say_and_await<<<1, 1>>>(d);
        for (;;) pause();
    } else if (scenario == "queued") {
        cudaEvent_t event;
        cudaEventCreate(&event);
        await<<<1, 1, 0, a>>>(d);
        cudaEventRecord(event, a);
        cudaStreamWaitEvent(b, event);
        cudaMemsetAsync(d, 1, 4, b);
        put<<<1, 1>>>(d, 1);
        std::thread([] { cudaStreamSynchronize(0); }).join();
    } else if (scenario == "sleeper") {
        std::thread([] { sleep(600); }).detach();
        await<<<1, 1>>>(d);
        cudaDeviceSynchronize();
    } else if (scenario == "polled-progress") {
        await<<<1, 1, 0, a>>>(d);
        put<<<1, 1, 0, b>>>(d + 1, 1);
        while (!value) cudaMemcpyAsync(&value, d + 1, 4, cudaMemcpyDeviceToHost, b);
        cudaMemcpyAsync(d, &value, 4, cudaMemcpyHostToDevice, b);
        return cudaDeviceSynchronize();
    } else if (scenario == "ping-pong") {
        int *flag;
        cudaMallocHost(&flag, 4);
        for (int i = 1; i <= 200; i++) {
            put<<<1, 1>>>(flag, i);
            while (*(volatile int *)flag != i) {}
        }
    } else if (scenario == "many") {
        std::vector<std::thread> threads;
        for (int i = 0; i < 3; i++)
            threads.emplace_back([=] { for (int j = atoi(argv[2]); j--;) bump<<<1, 1>>>(d); });
        for (auto &thread : threads) thread.join();
        cudaMemcpy(&value, d, 4, cudaMemcpyDeviceToHost);
        printf("%d\n", value);
    } else if (scenario == "repeatable") {
        bump<<<50, 64>>>(d);
        cudaDeviceSynchronize();
        usleep(atoi(argv[2]));
        count_for_ever<<<1, 8, 0, a>>>((unsigned *)d);
        count_for_ever<<<1, 8, 0, b>>>((unsigned *)d + 8);
        cudaDeviceSynchronize();
    }
}
