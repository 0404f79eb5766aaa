"""One program for most of the debugger's tests, so that it is built once. Its first argument says what to do."""

import re

PROGRAM = r"""#include <assert.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
enum Colour { RED, GREEN = 5 };
struct Point { int id; float at[2]; unsigned flags : 3; Colour colour; };
__device__ int total;
__device__ __forceinline__ int twice(int value) {
    int doubled = 2 * value;  // twice
    return doubled;
}
__device__ int factorial(int n) {
    if (n <= 1) return 1;  // factorial
    int rest = factorial(n - 1);  // recursion
    return n * rest;
}
__global__ void tour(int *data, Point point) {
    __shared__ float tile[2][32];
    int i = blockIdx.x * blockDim.x + threadIdx.x;  // first
    half small = __float2half(1.5f);  // second
    __nv_bfloat16 brain = __float2bfloat16(-2.5f);
    float4 vector = make_float4(i, 0.1f, 2, 3);
    const char *word = i < 0 ? "b" : "a\n";
    int sum = 0;
    for (int pass = 0; pass < 3; pass++) {  // loop
        sum += twice(pass + i);  // body
    }
    tile[threadIdx.x / 32][threadIdx.x % 32] = sum;  // fill
    __syncthreads();  // barrier
    if (i % 2)  // branch
        sum += factorial(3);  // odd
    else
        sum -= 1;
    data[i] = sum;  // store
}
__global__ void post(int *flag, int value) {
    if (blockIdx.x == 1 && threadIdx.x == 37) *flag = value;  // post
    if (blockIdx.x + threadIdx.x == 0) printf("posted %d\n", value);  // print
}
__device__ __forceinline__ void await(volatile int *word, int wanted) {
    while (*word != wanted) {}  // poll
}
__global__ void wait_for(int *flag, int wanted) {
    __shared__ int seen[64];
    int me = threadIdx.x;
    seen[me] = 2 * me;
    if (me == 40) await(flag, wanted);  // call
    __syncthreads();  // stuck
}
__global__ void stray(int *data, int limit) {
    int at = 60 * threadIdx.x;  // index
    assert(at != limit);  // assertion
    at = data[at];  // fault
}
__global__ void race(int *data) {
    for (int pass = 0; pass < 4; pass++) {
        int ticket = atomicAdd(&total, 1);  // ticket
        data[0] = data[0] * 31 + ticket * threadIdx.x;
    }
}
__global__ void grind(long long passes) {
    long long done = 0;
    while (done < passes) {
        if (++done % 500000 == 0) total++;  // grind
    }
}
struct Ticket { int *lock; long long left; };
__device__ bool is_refused(Ticket &ticket, int step) {
    ticket.left -= step;
    return atomicCAS(ticket.lock, 0, 1) != 0 && ticket.left > 0;
}
__global__ void knock(int *lock, int step) {
    Ticket ticket{lock, 1000000};
    while (is_refused(ticket, step)) {}
}
int main(int argc, char **argv) {
    auto is = [&](const char *what) { return !strcmp(argv[1], what); };
    int *data, first = 0;
    cudaMalloc(&data, 512);
    cudaMemset(data, 0, 512);
    if (is("tour")) tour<<<2, 64>>>(data, Point{7, {0.5f, -1}, 5, GREEN});
    if (is("hang") || is("twice")) post<<<2, 64>>>(data, 2);
    if (is("hang") && argc > 2) post<<<2, 64>>>(data, 2);
    if (is("hang")) wait_for<<<2, 64>>>(data, 1);
    if (is("twice")) {
        cudaDeviceSynchronize();
        FILE *file = fopen(argv[2], "a");
        fputs("written\n", file);
        fclose(file);
        cudaMemset(data, 1, 4);
        post<<<2, 64>>>(data, 3);
    }
    if (is("mapped")) {
        int *flag;
        cudaMallocHost(&flag, 4);
        *flag = 0;
        wait_for<<<1, 64>>>(flag, 1);
        cudaStreamQuery(0);
        for (int i = 0; cudaStreamQuery(0) == cudaErrorNotReady; i++) {
            usleep(300);
            *(volatile int *)flag = i < 40 ? 2 + i : 1;
        }
    }
    if (is("fault")) stray<<<1, 8>>>(data, -1);
    if (is("assert")) stray<<<1, 2>>>(data, 60);
    if (is("race")) race<<<4, 96>>>(data);
    if (is("knock")) knock<<<1, 2>>>(data, atoi(argv[2]));
    if (is("grind")) grind<<<1, 1>>>(atoll(argv[2]));
    cudaMemcpy(&first, data, 4, cudaMemcpyDeviceToHost);
    printf("first %d\n", first);
    return is("race") ? 3 : 0;
}
"""
LINE = {found[1]: at for at, each in enumerate(PROGRAM.split("\n"), 1) if (found := re.search(r"// (\w+)$", each))}


def value(debugger, expression):
    return debugger.execute(f"print {expression}").partition(" = ")[2]


def line_of(answer):
    """At which the answer says that the program stands."""
    return int(re.findall(r"^(\d+)\t", answer, re.M)[-1])


def focus(debugger):
    return int(value(debugger, "blockIdx.x")), int(value(debugger, "threadIdx.x"))
