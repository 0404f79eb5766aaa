#include <cstdio>

using Flag = volatile int *;

template <typename Setter> __device__ __forceinline__ void wait(Flag polled, Setter set, unsigned passes) {
    for (unsigned pass = 0; *polled == 0;)
        if (++pass == passes) *set = 1;
}

__device__ __noinline__ void wait_apart(Flag polled, Flag set, unsigned passes) { wait(polled, set, passes); }
__device__ void (*waiter)(Flag, Flag, unsigned) = wait_apart;

__global__ void dynamic_shared(unsigned passes) {
    extern __shared__ int words[];
    extern __shared__ char bytes[];
    words[0] = 0;
    wait(words, (volatile char *)bytes, passes);
}

__global__ void through_pointer(Flag first, Flag second, Flag third, unsigned passes) {
    *first = 1;
    wait_apart(first, second, passes);
    waiter(third, third, passes);
}

__global__ void shuffled(Flag flag, Flag other, bool same, unsigned passes) {
    *flag = 0;
    wait(flag, same ? (Flag)__shfl_sync(1, (unsigned long long)flag, 0) : other, passes);
}

__global__ void far_index(Flag flag, Flag other, long distance, unsigned passes) {
    *flag = 0;
    wait(flag, other + distance, passes);
}

int main() {
    const unsigned passes = 8000000;
    int *a;
    cudaMalloc(&a, sizeof(int));
    cudaMemset(a, 0, sizeof(int));
    int *b;
    cudaMalloc(&b, sizeof(int));
    cudaMemset(b, 0, sizeof(int));
    int *c;
    cudaMalloc(&c, sizeof(int));
    cudaMemset(c, 0, sizeof(int));
    dynamic_shared<<<1, 1, 4>>>(passes);
    through_pointer<<<1, 1>>>(a, b, c, passes);
    shuffled<<<1, 1>>>(a, b, true, passes);
    far_index<<<1, 1>>>(a, b, a - b, passes);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
