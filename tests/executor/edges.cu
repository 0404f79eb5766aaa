// Accesses at the very end of an object. Each kernel takes a buffer, a place for its result, and a number.
#include <cuda/atomic>
#define KERNEL(name, T) extern "C" __global__ void name(T* data, float* out, long long n)

template <typename T, int COUNT>
__device__ float weigh(const T* items) {
    float sum = 0;
    for (int i = 0; i < COUNT; ++i) sum = 2 * sum + items[i];
    return sum;
}

extern __shared__ __align__(16) char room[];

#define MERGED(T, COUNT)                                                                              \
    KERNEL(global_##T##COUNT, T) { *out = weigh<T, COUNT>((T*)__builtin_assume_aligned(data, 16)); }  \
    KERNEL(shared_##T##COUNT, T) {                                                                    \
        if (threadIdx.x < n) ((T*)room)[threadIdx.x] = data[threadIdx.x];                             \
        __syncthreads();                                                                              \
        *out = weigh<T, COUNT>((T*)room);                                                             \
    }
MERGED(char, 3)
MERGED(char, 13)
MERGED(short, 3)
MERGED(float, 3)

__constant__ __align__(16) float constant_taps[3] = {1, 2, 3};
__device__ __align__(16) float device_taps[3] = {1, 2, 3};
KERNEL(variables, float) { *out = weigh<float, 3>(constant_taps) + weigh<float, 3>(device_taps); }

KERNEL(three_of_four, float4) {
    float4 each = data[threadIdx.x];
    out[threadIdx.x] = each.x + each.y + each.z;
}

KERNEL(all_four, float4) {
    float4 each = data[threadIdx.x];
    out[threadIdx.x] = each.x + each.y + each.z + each.w;
}

KERNEL(write_four, float4) { data[threadIdx.x] = make_float4(n, n, n, n); }

template <typename T>
__device__ void raise_to(unsigned* word, unsigned shift, T value) {
    unsigned old = *word, seen, mask = T(-1) << shift;
    do {
        seen = old;
        old = atomicCAS(word, seen, seen & ~mask | max(seen & mask, unsigned(value) << shift));
    } while (old != seen);
}

KERNEL(masked_byte, unsigned char) {
    size_t at = size_t(data + n);
    raise_to<unsigned char>((unsigned*)(at & ~3), at % 4 * 8, 7);
}

KERNEL(stepped_short, unsigned short) {
    size_t back = size_t(data + n) & 2;
    raise_to<unsigned short>((unsigned*)((char*)(data + n) - back), back * 8, 7);
}

KERNEL(indexed_byte, unsigned) { raise_to<unsigned char>(data + n / 4, n % 4 * 8, 7); }
KERNEL(added_byte, unsigned) { atomicAdd(data + n / 4, 7u << n % 4 * 8); }
KERNEL(library_byte, unsigned char) { cuda::atomic_ref<unsigned char, cuda::thread_scope_device>(data[n]) += 7; }
KERNEL(whole_int, int) { atomicAdd(data + n, 7); }

KERNEL(byte_in_long, unsigned char) {
    size_t at = size_t(data + n);
    atomicOr((unsigned long long*)(at & ~7), 7ull << at % 8 * 8);
}

KERNEL(carry_taken_back, unsigned) {
    if (unsigned carry = (atomicAdd(data, n) & 0xFFFF) + n & 0xFFFF0000) atomicSub(data, carry);
}

KERNEL(byte_from_word, unsigned char) {
    size_t at = size_t(data + n);
    *out = *(volatile unsigned*)(at & ~3) >> at % 4 * 8 & 0xFF;
}

// A reference could count as safe to read, but the compiler keeps the branch.
__device__ float twice_if(bool wanted, const float& item) { return wanted ? 2 * item : 0; }
KERNEL(read_if_wanted, float) { out[threadIdx.x] = twice_if(threadIdx.x < n, data[threadIdx.x]); }

KERNEL(read_then_choose, float) {
    float item = data[threadIdx.x];
    out[threadIdx.x] = threadIdx.x < n ? item : 0;
}
