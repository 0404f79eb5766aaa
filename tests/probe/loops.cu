// Loops of many shapes, run for lengths around the checkpoints' intervals. Prints one checksum for each.
#include <climits>
#include <cstdio>

__device__ unsigned mix(unsigned state, long long i) { return (state ^ state >> 13) * 2654435761u + (unsigned)i; }

__device__ __noinline__ unsigned called(unsigned state, int n) {
    for (int i = 0; i < n; ++i) state = mix(state, i);
    return state;
}

#define SHAPE(name, ...)                                    \
    __global__ void name(unsigned* out, int length) {       \
        const int n = length + threadIdx.x % 3;             \
        unsigned s = threadIdx.x;                           \
        __VA_ARGS__;                                        \
        atomicAdd(out, s);                                  \
    }

SHAPE(upwards, for (int i = 0; i < n; ++i) s = mix(s, i))
SHAPE(downwards, for (int i = n; i > 3; --i) s = mix(s, i))
SHAPE(down_unsigned, for (unsigned i = n + 5; i > 4u; i -= 2) s = mix(s, i))
SHAPE(inclusive, for (int i = -2; i <= n; i += 3) s = mix(s, i))
SHAPE(near_the_top, for (int i = INT_MAX - n; i < INT_MAX; ++i) s = mix(s, i))
SHAPE(wrapping, for (unsigned i = -700; i != n; ++i) s = mix(s, i))
SHAPE(wide, for (long long i = 1ll << 40; i < (1ll << 40) + n; ++i) s = mix(s, i))
SHAPE(strided, for (int i = threadIdx.x; i < 40 * n; i += blockDim.x) s = mix(s, i))
SHAPE(huge_stride, for (unsigned i = 0; i < 400000u * n; i += blockDim.x << 17) s = mix(s, i))
SHAPE(at_least_once, int i = 7; do s = mix(s, i); while (++i < n))
SHAPE(with_break, for (int i = 0; i < n; ++i) { if ((s = mix(s, i)) % 1500 == 0) break; })
SHAPE(by_data, while (s % (n + 2) != 1) s = s * 1664525u + 1013904223u)
SHAPE(nested, for (int i = 0; i < n % 70; ++i) for (int j = i; j < n / 9; ++j) s = mix(s, j))
SHAPE(two_entries, int i = 0; if (s & 1) goto middle; for (; i < n; ++i) { s += 5; middle: s = mix(s, i); })
SHAPE(with_barrier, for (int i = 0; i < length; ++i) s = mix(s, __syncthreads_count(s & 1)))
SHAPE(with_call, for (int i = 0; i < n % 40; ++i) s = called(s, n / 7))

int main() {
    unsigned* out;
    cudaMalloc(&out, sizeof *out);
    for (auto kernel : {upwards, downwards, down_unsigned, inclusive, near_the_top, wrapping, wide, strided, huge_stride,
                        at_least_once, with_break, by_data, nested, two_entries, with_barrier, with_call}) {
        for (int length : {0, 1, 4, 31, 1022, 1025, 4094, 4097, 9000}) {
            unsigned sum = 0;
            cudaMemset(out, 0, sizeof sum);
            kernel<<<1, 40>>>(out, length);
            cudaMemcpy(&sum, out, sizeof sum, cudaMemcpyDeviceToHost);
            printf("%08x ", sum);
        }
        puts("");
    }
    return cudaGetLastError();
}
