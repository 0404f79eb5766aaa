// Kernels that are still running at a deadline. The first argument picks one.
#include <chrono>
#include <cstring>
#include <thread>

__global__ void long_count(unsigned* out, unsigned long long passes) {
    unsigned state = threadIdx.x;
    if (threadIdx.x == 0)
        for (unsigned long long i = 0; i < passes; ++i) state = state * 1664525u + (state >> 7) + 1;
    __syncthreads();
    out[threadIdx.x] = state;
}

__global__ void steps_over_bound(unsigned* out, unsigned long long end) {
    unsigned state = threadIdx.x;
    for (unsigned long long i = 0; i != end; i += 2) state = state * 1664525u + (state >> 7) + 1;
    out[threadIdx.x] = state;
}

__global__ void wait_for(volatile unsigned* flag) {
    while (*flag == 0) {}
}

__global__ void unrolled_count(volatile unsigned long long* out, unsigned long long end) {
    for (unsigned long long i = 0; i < end; ++i) *out = i;
}

__device__ __noinline__ void wait_in_call(volatile unsigned* flag) {
    while (*flag == 0) {}
}

__global__ void call_and_wait(unsigned* flag) { wait_in_call(flag); }

int main(int, char** argv) {
    unsigned* words;
    cudaMalloc(&words, 256);
    cudaMemset(words, 0, 256);
    if (!strcmp(argv[1], "long_count")) long_count<<<1, 64>>>(words, 1ull << 50);
    if (!strcmp(argv[1], "steps_over_bound")) steps_over_bound<<<1, 1>>>(words, 7);
    if (!strcmp(argv[1], "unrolled_count")) unrolled_count<<<1, 1>>>((unsigned long long*)words, 1ull << 50);
    if (strstr(argv[1], "sleeping_host")) {
        if (strstr(argv[1], "call")) call_and_wait<<<1, 1>>>(words);
        else wait_for<<<1, 1>>>(words);
        std::this_thread::sleep_for(std::chrono::seconds(600));
    }
    cudaDeviceSynchronize();
}
