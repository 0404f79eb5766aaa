// Programs for a real GPU. The first argument chooses one. A comment marks each line that a test looks for.
#include <cooperative_groups.h>
#include <unistd.h>

#include <cassert>
#include <cstdio>
#include <map>
#include <string>
#include <thread>

__device__ int counter = 5;

extern "C" __global__ void spin(volatile int* flag) {
    while (!*flag) {}
}

extern "C" __global__ void speak_then_spin(volatile int* flag) {
    printf("device %d\n", counter);
    while (!*flag) {}
}

extern "C" __global__ void quick(int* flag) { flag[2] += 1; }

extern "C" __global__ void together(volatile int* flag) {
    while (!*flag) {}
    cooperative_groups::this_grid().sync();
}

__device__ __forceinline__ void put(int* where) {
    *where = 1;  // store
}

extern "C" __global__ void wild(int* where, int culprit) {
    if (blockIdx.x * blockDim.x + threadIdx.x == culprit) put(where);  // inlined
}

extern "C" __global__ void wild_in_a_crowd(volatile int* flag, int* where) {
    if (blockIdx.x == 100 && threadIdx.x == 3) __nanosleep(500000), put(where);  // crowd
    while (!*flag) {}
}

extern "C" __global__ void overrun(int* data) {
    data[blockIdx.x * blockDim.x + threadIdx.x] += 1;  // overrun
}

__device__ __noinline__ void insist(int value) {
    assert(value != 37);  // assert
}

extern "C" __global__ void asserts() {
    insist(threadIdx.x);  // call
}

extern "C" __global__ void traps() {
    if (threadIdx.x == 37) __trap();  // trap
}

// One thread works for a while, and the rest of the grid waits for it.
extern "C" __global__ void slow(volatile int* flag) {
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        for (int i = 0; i < 1000; ++i) __nanosleep(500000);
        *flag = 1;
    }
    __syncthreads();
    while (!*flag) {}
}

int* flag;

cudaStream_t new_stream(unsigned flags = cudaStreamDefault) {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, flags);
    return stream;
}

// A first launch loads the kernel, which may wait for those that are running.
void load_quick() { quick<<<1, 1>>>(flag), cudaDeviceSynchronize(); }

const std::map<std::string, void (*)()> SCENARIOS = {
    {"hang", [] { printf("host\n"), speak_then_spin<<<1, 1>>>(flag), cudaDeviceSynchronize(); }},
    {"print-and-sleep", [] { printf("host\n"), speak_then_spin<<<1, 1>>>(flag), sleep(600); }},
    {"copy-back", [] {
        int result;
        spin<<<2, 32>>>(flag);
        cudaMemcpy(&result, flag, sizeof result, cudaMemcpyDeviceToHost);
    }},
    {"copy-back-async", [] {
        int result;
        cudaStream_t stream = new_stream();
        spin<<<2, 32, 0, stream>>>(flag);
        cudaMemcpyAsync(&result, flag, sizeof result, cudaMemcpyDeviceToHost, stream);
    }},
    {"copy-in", [] {
        static char data[8 << 20], *to;
        cudaMalloc(&to, sizeof data);
        spin<<<2, 32>>>(flag);
        cudaMemcpy(to, data, sizeof data, cudaMemcpyHostToDevice);
        cudaDeviceSynchronize();
    }},
    {"free", [] { spin<<<2, 32>>>(flag), cudaFree(flag); }},
    {"reset", [] { spin<<<2, 32>>>(flag), cudaDeviceReset(); }},
    {"load", [] { spin<<<2, 32>>>(flag), quick<<<1, 1>>>(flag), cudaDeviceSynchronize(); }},
    {"full-queue", [] {
        load_quick();
        spin<<<2, 32>>>(flag);
        for (int i = 0; i < 100000; ++i) quick<<<1, 1>>>(flag);
    }},
    {"event", [] {
        cudaEvent_t event;
        cudaEventCreate(&event);
        spin<<<2, 32>>>(flag), cudaEventRecord(event), cudaEventSynchronize(event);
    }},
    {"join", [] { std::thread([] { spin<<<2, 32>>>(flag), cudaDeviceSynchronize(); }).join(); }},
    {"per-thread", [] { spin<<<2, 32, 0, cudaStreamPerThread>>>(flag), cudaStreamSynchronize(cudaStreamPerThread); }},
    {"many-streams", [] {
        load_quick();
        int* pinned;
        cudaMallocHost(&pinned, 4);
        for (int i = 0; i < 40; ++i) {
            cudaStream_t stream = new_stream();
            spin<<<2, 32, 0, stream>>>(flag), cudaMemcpyAsync(pinned, flag, 4, cudaMemcpyDeviceToHost, stream);
        }
        cudaDeviceSynchronize();
    }},
    {"streams", [] {
        load_quick();
        cudaStream_t first = new_stream(), second = new_stream();
        quick<<<1, 1>>>(flag), spin<<<2, 32, 0, first>>>(flag), quick<<<1, 1, 0, second>>>(flag);
        cudaDeviceSynchronize();
    }},
    {"graph", [] {
        cudaStream_t stream = new_stream();
        cudaGraph_t graph;
        cudaGraphExec_t ready;
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        quick<<<1, 1, 0, stream>>>(flag), spin<<<2, 32, 0, stream>>>(flag);
        cudaStreamEndCapture(stream, &graph);
        cudaGraphInstantiate(&ready, graph);
        cudaGraphLaunch(ready, stream), cudaStreamSynchronize(stream);
    }},
    {"cooperative", [] {
        void* argument = &flag;
        cudaLaunchCooperativeKernel((void*)together, 2, 32, &argument), cudaDeviceSynchronize();
    }},
    {"cluster", [] {
        cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
        cluster.val.clusterDim = {2, 1, 1};
        const cudaLaunchConfig_t config{2, 32, 0, nullptr, &cluster, 1};
        cudaLaunchKernelEx(&config, spin, flag), cudaDeviceSynchronize();
    }},
    {"pinned", [] {
        cudaHostAlloc(&flag, 8, cudaHostAllocMapped);
        flag[0] = 0, flag[1] = 42;
        spin<<<2, 32>>>(flag), cudaDeviceSynchronize();
    }},
    {"after-reset", [] {
        load_quick(), cudaDeviceReset();
        cudaMalloc(&flag, 16), cudaMemset(flag, 0, 16);
        spin<<<2, 32>>>(flag), cudaDeviceSynchronize();
    }},
    {"hog", [] { spin<<<2000, 256>>>(flag), cudaDeviceSynchronize(); }},
    {"slow", [] { slow<<<8, 64>>>(flag), cudaDeviceSynchronize(); }},
    {"no-sync", [] { spin<<<2, 32>>>(flag); }},
    {"errors", [] {
        int on_the_host;
        cudaMemset(&on_the_host, 0, sizeof on_the_host);
        quick<<<1, 2048>>>(flag);
        spin<<<0, 32>>>(flag);
        cudaSetDevice(99);
        cudaMalloc(&flag, 1ull << 50), cudaGetLastError();
    }},
    {"million", [] {
        for (int i = 0; i < 1000000; ++i) quick<<<1, 1>>>(flag);
        cudaDeviceSynchronize();
    }},
    {"illegal", [] { wild<<<4, 64>>>(nullptr, 130), printf("%d", cudaDeviceSynchronize()); }},
    {"illegal-then-wait", [] { wild<<<4, 64>>>(nullptr, 130), sleep(600); }},
    {"illegal-then-exit", [] { wild<<<4, 64>>>(nullptr, 130); }},
    {"illegal-alone", [] { wild<<<1, 1>>>(flag + (1ll << 40), 0), cudaDeviceSynchronize(); }},
    {"illegal-then-reset", [] { wild<<<4, 64>>>(nullptr, 130), cudaDeviceReset(); }},
    {"crowd", [] { wild_in_a_crowd<<<2000, 256>>>(flag, nullptr), cudaDeviceSynchronize(); }},
    {"overrun", [] { overrun<<<1 << 16, 256>>>(flag), cudaDeviceSynchronize(); }},
    {"misaligned", [] { wild<<<4, 64>>>((int*)((char*)flag + 1), 130), cudaDeviceSynchronize(); }},
    {"assert", [] { asserts<<<1, 64>>>(), cudaDeviceSynchronize(); }},
    {"trap", [] { traps<<<1, 64>>>(), cudaDeviceSynchronize(); }},
    {"host-crash", [] { *flag = 1; }},  // crash
};

int main(int, char** arguments) {
    const int start[] = {0, 41, 0, 0};
    cudaMalloc(&flag, sizeof start);
    cudaMemcpy(flag, start, sizeof start, cudaMemcpyHostToDevice);
    SCENARIOS.at(arguments[1])();
}
