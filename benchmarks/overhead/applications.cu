#include "application_kernels.cu"
#include "timing.h"

int main() {
    const Case cases[] = {
        {"register_gemm", register_gemm, dim3(16, 16), dim3(256), 2048},
        {"attention", attention, dim3(8, 64), dim3(128), 1024},
        {"row_softmax", row_softmax, dim3(4096), dim3(256), 1024},
        {"binary_search", binary_search, dim3(65536), dim3(256), 4096},
        {"block_reduce", block_reduce, dim3(131072), dim3(256), 0},
        {"box_filter", box_filter, dim3(128, 512), dim3(32, 8), 4096},
        {"locked_buckets", locked_buckets, dim3(132), dim3(256), 1 << 21},
    };
    const Buffers buffers(1 << 25);
    for (const Case& c : cases) print_time(c, buffers, 7, 5);
    return cudaDeviceSynchronize();
}
