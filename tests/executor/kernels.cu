// Kernels for the tests of scheduling and of faults. Every parameter is 64 bits wide.
#include <cassert>
#include <cstdio>
#include <cuda/atomic>

#define KERNEL extern "C" __global__ void

KERNEL lock_released_after_loop(int* lock, volatile int* count) {
    while (atomicCAS(lock, 0, 1)) {}
    ++*count;
    atomicExch(lock, 0);
}

KERNEL lock_released_inside_loop(int* lock, volatile int* count) {
    for (volatile bool done = false; !done;) {
        if (atomicCAS(lock, 0, 1) == 0) {
            ++*count;
            done = true;
            atomicExch(lock, 0);
        }
    }
}

__device__ __noinline__ int peek(volatile int* flag) { return *flag; }

KERNEL wait_for_last_lane(volatile int* flags) {
    if (threadIdx.x % 32 < 31)
        for (int seen = 0; !seen;) asm volatile("ld.u32 %0, [%1];" : "=r"(seen) : "l"(flags + blockIdx.x * 32 + threadIdx.x / 32));
    flags[blockIdx.x * 32 + threadIdx.x / 32] = 1;
}

KERNEL wait_for_last_warp(volatile int* flag) {
    if (threadIdx.x == blockDim.x - 1) *flag = 1;
    if (threadIdx.x == 0)
        while (!*flag) {}
}

KERNEL rejoin(volatile int* steps, unsigned* masks) {
    for (int i = 0; i < threadIdx.x % 7; ++i) {
        if (peek(steps) + threadIdx.x & 1) steps[1 + threadIdx.x] = i;
    }
    masks[threadIdx.x] = __activemask();
}

KERNEL meet(volatile int* arrived) {
    if (threadIdx.x == 0) {
        atomicAdd((int*)arrived, 1);
        while (*arrived < gridDim.x) {}
    }
    __syncthreads();
}

KERNEL count_until(volatile int* stop, volatile int* passes) {
    for (int pass = 1; !*stop; ++pass) passes[blockIdx.x * blockDim.x + threadIdx.x] = pass;
}

KERNEL raise_flag(int* flag) { *flag = 1; }

KERNEL barrier_for_too_many() { asm volatile("bar.sync 1, 96;"); }

KERNEL take_tickets(int* next, int* tickets) {
    for (int i = 0; i < 50; ++i) {
        int ticket = atomicAdd(next, 1);
        tickets[ticket] = blockIdx.x * blockDim.x + threadIdx.x + (int)clock64();
        __nanosleep(ticket % 300);
    }
}

KERNEL nap(long long* elapsed) {
    long long start = clock64();
    for (int i = 0; i < 5; ++i) __nanosleep(1000000);
    *elapsed = clock64() - start;
}

__device__ bool is_culprit() { return blockIdx.x == 2 && threadIdx.x == 37; }

KERNEL write_global(int* items, long long index) {
    items[is_culprit() ? index : 0] = 1;  // write_global
}

KERNEL read_bytes(char* bytes, long long offset, double* out) {
    if (is_culprit()) *out = *(double*)(bytes + offset);  // read_bytes
}

KERNEL read_shared(int* out, long long index) {
    __shared__ volatile int items[64];
    *out = items[is_culprit() ? index : threadIdx.x];  // read_shared
}

KERNEL write_local(int* out, long long index) {
    int items[8] = {};
    items[is_culprit() ? index : 0] = 1;  // write_local
    *out = items[*out];
}

__device__ __noinline__ void bump(int* item) { atomicAdd(item, 1); }  // bump

KERNEL call_bump(int* items, long long index) {
    bump(items + (is_culprit() ? index : 0));  // call_bump
}

__device__ __noinline__ int descend(volatile int* stop) { return *stop ? 0 : descend(stop) ^ *stop; }

KERNEL recurse_forever(int* stop) { *stop = descend(stop); }

KERNEL call_pointer(void (*function)(int*), int* item) { (item ? function : bump)(item); }

KERNEL insist() { assert(!is_culprit()); }

KERNEL use_heap(long long size, long long index, int* allocated) {
    volatile char* bytes = (char*)malloc(size);
    if ((*allocated = bytes != nullptr)) bytes[index] = 1;
    free((char*)bytes);
}

KERNEL count_events(long long wanted, unsigned* out) {
    if (wanted) asm volatile("mov.u32 %0, %%pm0;" : "=r"(*out));  // count_events
}

using AtomicByte = cuda::atomic_ref<unsigned char, cuda::thread_scope_device>;
__device__ unsigned char lone_byte;

KERNEL mark_bytes(unsigned char* bytes) {
    __shared__ unsigned char counts[3];
    counts[threadIdx.x % 3] = 0;
    __syncthreads();
    AtomicByte(counts[threadIdx.x % 3]).fetch_add(1);
    AtomicByte(lone_byte).exchange(1);
    __syncthreads();
    AtomicByte(bytes[threadIdx.x]).fetch_or(counts[threadIdx.x % 3]);
}

KERNEL print_letters(const char* letters, long long most) { printf("%.3s %.*s|%.s", letters, (int)most, letters, letters + 3); }

// Each result twice: with operands that the translation knows, and with the same ones plus `zero`.
template <int step, int width>
__device__ __forceinline__ void shuffle_both_ways(int* out, int zero) {
    for (int way = 0; way < 2; way++) {
        int value = threadIdx.x, *own = out + (way * 32 + threadIdx.x) * 4, by = way ? step + zero : step;
        own[0] = __shfl_sync(~0u, value, by, width), own[1] = __shfl_up_sync(~0u, value, by, width);
        own[2] = __shfl_down_sync(~0u, value, by, width), own[3] = __shfl_xor_sync(~0u, value, by, width);
    }
}

extern "C" __global__ void fixed_shuffles(int* out, long long zero) {
    shuffle_both_ways<1, 32>(out, zero), shuffle_both_ways<19, 32>(out + 256, zero);
    shuffle_both_ways<3, 8>(out + 512, zero), shuffle_both_ways<9, 8>(out + 768, zero);
    shuffle_both_ways<37, 16>(out + 1024, zero), shuffle_both_ways<0, 2>(out + 1280, zero);
}

// The lanes arrive `together` at a time. Each keeps the state that it got, and the first the final one too.
extern "C" __global__ void arrivals(unsigned long long* out, long long expected, long long together) {
    __shared__ unsigned long long word;
    unsigned at = __cvta_generic_to_shared(&word);
    if (!threadIdx.x) asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(at), "r"((int)expected) : "memory");
    for (int turn = 0; turn < blockDim.x / together; turn++) {
        __syncthreads();
        if (threadIdx.x / together == turn)
            asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(out[threadIdx.x]) : "r"(at) : "memory");
    }
    __syncthreads();
    if (!threadIdx.x) out[blockDim.x] = word;
}
