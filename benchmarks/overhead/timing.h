// Times kernels with CUDA events and prints "name milliseconds".
#pragma once
#include <algorithm>
#include <cstdio>
#include <random>
#include <vector>

struct Case {
    const char* name;
    void (*kernel)(const float*, float*, int);
    dim3 grid, block;
    int n;
};

struct Buffers {
    float *x, *y;

    explicit Buffers(int n) {
        std::vector<float> host(n);
        std::mt19937 random(0);
        for (float& value : host) value = (random() >> 8) * 0x1p-24f;
        cudaMalloc(&x, n * sizeof(float));
        cudaMalloc(&y, n * sizeof(float));
        cudaMemcpy(x, host.data(), n * sizeof(float), cudaMemcpyHostToDevice);
        cudaMemset(y, 0, n * sizeof(float));
    }
};

inline void print_time(const Case& c, const Buffers& buffers, int rounds, int repeats) {
    cudaEvent_t start, stop;
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    std::vector<float> times(rounds);
    for (float& ms : times) {
        c.kernel<<<c.grid, c.block>>>(buffers.x, buffers.y, c.n);  // keeps the host's own delay out of the window
        cudaEventRecord(start);
        for (int i = 0; i < repeats; ++i) c.kernel<<<c.grid, c.block>>>(buffers.x, buffers.y, c.n);
        cudaEventRecord(stop);
        cudaEventSynchronize(stop);
        cudaEventElapsedTime(&ms, start, stop);
    }
    std::sort(times.begin(), times.end());
    printf("%s %.5f\n", c.name, times[rounds / 2] / repeats);
}
