// C++ on the device: calls of every kind, the heap, constants, wide and narrow numbers, and printf.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "results.cuh"

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ bool is_odd(int n);
__device__ __noinline__ bool is_even(int n) { return n == 0 || is_odd(n - 1); }
__device__ __noinline__ bool is_odd(int n) { return n != 0 && is_even(n - 1); }
__global__ void recursion(int* out) { out[global_id()] = fibonacci(global_id() % 12) * 2 + is_even(threadIdx.x % 9); }

struct Shape {
    __device__ virtual int area() const = 0;
    __device__ virtual ~Shape() {}
};
struct Square : Shape {
    int side;
    __device__ Square(int side) : side(side) {}
    __device__ int area() const override { return side * side; }
};
struct Strip : Shape {
    int length;
    __device__ Strip(int length) : length(length) {}
    __device__ int area() const override { return length; }
};
__global__ void virtual_calls(int* out) {
    Shape* shape = threadIdx.x % 3 ? (Shape*)new Square(global_id()) : new Strip(global_id());
    out[global_id()] = shape->area();
    delete shape;
}

__device__ int twice(int x) { return 2 * x; }
__device__ int negated(int x) { return -x; }
__device__ int (*steps[])(int) = {twice, negated, fibonacci};
__global__ void pointers(int* out) { out[global_id()] = steps[scramble(global_id()) % 3](threadIdx.x % 10); }

struct Record {
    char tag;
    double weight;
    short counts[9];
};
__device__ __noinline__ Record changed(Record record, int* counter) {
    record.counts[*counter % 9] += record.tag;
    ++*counter;
    return record;
}
__global__ void by_value(int* out, const __grid_constant__ Record first) {
    int counter = threadIdx.x;
    Record last = changed(changed(first, &counter), &counter);
    const short* counts = threadIdx.x % 2 ? first.counts : last.counts;
    out[global_id()] = counts[counter % 7] + (int)last.weight + counter;
}

__constant__ int primes[] = {2, 3, 5, 7, 11, 13, 17, 19};
__device__ const char* const words[] = {"zero", "one", "two"};
__device__ __noinline__ int pick(const int* items, int index) { return items[index]; }
__global__ void tables(int* out) {
    int own[24], i = global_id(), value = pick(primes, i % 8) + primes[i % 5] + words[i % 3][1];
    for (int k = 0; k < 24; ++k) own[scramble(k + i) % 24] = 0, own[k] = k;
    switch (scramble(i) % 9) {
        case 0: value += pick(own, 23); break;
        case 1: value *= 3;
        case 2: value -= 40; break;
        case 3: return;
        case 4: value <<= 2; break;
        case 5: value = fibonacci(7); break;
        case 6: value ^= i; break;
        case 7: value /= i + 1; break;
    }
    out[i] = value + __isConstant(primes) + 2 * __isGlobal(out);
}

__device__ __noinline__ int on_the_stack(int count) {
    volatile int* items = (int*)alloca(count * sizeof(int));
    for (int k = 0; k < count; ++k) items[k] = k * count;
    return items[count / 2] + fibonacci(count % 5) + items[count - 1];
}
__global__ void stack_arrays(int* out) { out[global_id()] = on_the_stack(1 + threadIdx.x % 20); }

__global__ void wide_numbers(int* out) {
    unsigned __int128 product = (unsigned __int128)(~0ull / (global_id() + 1)) * 0x9E3779B97F4A7C15ull;
    out[global_id()] = (int)(product % 1000000007) + (int)((double)product * 1e-31) + __mul64hi(product, -77);
}

__global__ void narrow_numbers(int* out) {
    float x = scramble(global_id()) % 1000 * 0.013f - 6;
    __half2 pair = __hfma2(__floats2half2_rn(x, -x), __float2half2_rn(1.7f), __float2half2_rn(0.3f));
    __nv_bfloat16 coarse = __hmul_rn(__float2bfloat16(x), __float2bfloat16(3.3f));
    out[global_id()] = __half_as_short(__hmax(pair.x, pair.y)) + __bfloat16_as_short(coarse) + __nv_fp8_e4m3(x).__x;
}

__global__ void packed_bytes(int* out) {
    unsigned a = scramble(global_id()) * 977, b = scramble(a) * 131;
    out[global_id()] = __vaddss4(a, b) ^ __vcmpgtu4(a, b) ^ __vsadu4(a, b) ^ __vavgs2(a, b) ^ __vimax3_s32(a, b, 9) ^
                       __byte_perm(a, b, a) ^ __funnelshift_l(a, b, b) ^ __fns(a, 0, 3) ^ __hadd((int)a, (int)b);
}

__global__ void printing() {
    printf("%5d|%-5u|%05x|%lld|%c|%s|%8.3f|%e|%g|%%|%hd|%zu\n", -3, 4u, 255, -1ll << 40, 'x', words[2], 3.14159f, 1e-9,
           0.5, (short)-2, sizeof(Record));
    char text[8] = "local";
    text[threadIdx.x] = 'v';
    printf("%s %.2s %*d %f\n", text, text, 4, 7, sqrtf(-1.0f - threadIdx.x));
}

int main() {
    cudaDeviceSetLimit(cudaLimitStackSize, 4096);
    REPORT(recursion, 2, 48);
    REPORT(virtual_calls, 2, 48);
    REPORT(pointers, 2, 48);
    report("by_value", 64, [](int* out) { by_value<<<1, 64>>>(out, {5, 2.5, {1, 2, 3, 4, 5, 6, 7, 8, 9}}); });
    REPORT(tables, 3, 64);
    REPORT(stack_arrays, 1, 64);
    REPORT(wide_numbers, 1, 64);
    REPORT(narrow_numbers, 2, 128);
    REPORT(packed_bytes, 2, 128);
    printing<<<1, 1>>>();
    return cudaDeviceSynchronize();
}
