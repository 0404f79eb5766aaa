// Which calls wait for a kernel that is running. A wrong answer here would invent a hang, or hide one.
#include <future>
#include "show.h"

__device__ int level;
__global__ void await(volatile int *flag) { while (*flag == 0) {} }

volatile int *flag;
cudaStream_t busy, other;

// The kernel ends when the call returns, or after half a second.
template <class Call> void time_call(const char *text, Call call) {
    std::promise<void> returned;
    *flag = 0;
    await<<<1, 1, 0, busy>>>(flag);
    cudaStreamQuery(busy);
    auto releaser = std::async(std::launch::async, [&] {
        returned.get_future().wait_for(std::chrono::milliseconds(500));
        *flag = 1;
    });
    cudaError_t status = call();
    printf("%s: %s, %s\n", text, cudaGetErrorName(status), *flag ? "waits" : "returns");
    returned.set_value();
    releaser.wait();
    cudaDeviceSynchronize();
}
#define TIME(...) time_call(#__VA_ARGS__, [&] { return __VA_ARGS__; })

void call_back(void *) {
    int *p;
    printf("in a host function: %d %d\n", cudaDeviceSynchronize(), cudaMalloc(&p, 4));
}

alignas(4096) int page[1024];

int main() {
    int *d, *e, *pinned, value = 0;
    cudaArray_t array;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaMallocHost((void **)&flag, 4);
    cudaMalloc(&d, 8);
    cudaMemcpyToSymbol(level, &value, 4);
    cudaMemset(d, 0, 8);
    cudaMemcpy(d + 1, d, 4, cudaMemcpyDeviceToDevice);
    cudaStreamCreate(&busy);
    cudaStreamCreate(&other);
    TIME(cudaMalloc(&e, 4));
    TIME(cudaFree(e));
    TIME(cudaFree(nullptr));
    TIME(cudaMallocHost(&pinned, 4));
    TIME(cudaMemset(d, 0, 4));
    TIME(cudaMemset(pinned, 0, 4));
    TIME(cudaMemcpy(d, &value, 4, cudaMemcpyHostToDevice));
    TIME(cudaMemcpy(d, pinned, 4, cudaMemcpyHostToDevice));
    TIME(cudaMemcpy(d + 1, d, 4, cudaMemcpyDeviceToDevice));
    TIME(cudaMemcpy(page, &value, 4, cudaMemcpyHostToHost));
    TIME(cudaMemcpyToSymbol(level, &value, 4));
    TIME(cudaMemcpyAsync(d, &value, 4, cudaMemcpyHostToDevice, busy));
    TIME(cudaMemcpyAsync(&value, d, 4, cudaMemcpyDeviceToHost, busy));
    TIME(cudaMemcpyAsync(&value, d, 4, cudaMemcpyDeviceToHost, other));
    TIME(cudaMemcpyAsync(pinned, &value, 4, cudaMemcpyHostToHost, busy));
    TIME(cudaMemcpyAsync(pinned, d, 4, cudaMemcpyDeviceToHost, busy));
    TIME(cudaStreamSynchronize(0));
    TIME(cudaFreeHost(pinned));
    TIME(cudaHostRegister(page, sizeof page, 0));
    TIME(cudaHostUnregister(page));
    TIME(cudaMallocArray(&array, &format, 4, 4));
    TIME(cudaFreeArray(array));
    TIME(cudaMallocAsync(&e, 4, other));
    TIME(cudaFree(e));
    TIME(cudaDeviceSetLimit(cudaLimitStackSize, 2048));
    TIME(cudaStreamDestroy(other));
    cudaLaunchHostFunc(busy, call_back, nullptr);
    SHOW(cudaDeviceSynchronize());
}
