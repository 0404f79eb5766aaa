#include <cuda_bf16.h>
#include <cuda_fp16.h>
enum class Mode : char { idle, busy = 5 };
struct Base { short tag; };
struct Body : Base {
    float3 at;
    double mass;
    unsigned low : 3;
    int high : 7;
    Mode mode;
    int hits[3];
    __device__ float weigh(float g) const {
        float weight = mass * g;
        return weight + at.x;
    }
};
union Bits { float real; unsigned raw; };
__device__ void bump(Body body, Body &other, int by) {
    body.tag += by;
    other.hits[2] += body.tag;
    other.high = -by;
    other.mode = Mode::idle;
}
__global__ void bodies(Body seed, float *out) {
    Body own = seed;
    own.at = make_float3(threadIdx.x + 0.1f, 2, -3);
    Bits bits;
    bits.real = own.weigh(9.81f);
    half small = __float2half(bits.real);
    __nv_bfloat16 brain = __float2bfloat16(-bits.real);
    half2 pair = __floats2half2_rn(0.5f, threadIdx.x);
    uchar4 colour = make_uchar4(200, threadIdx.x, 3, 255);
    for (int round = 1; round < 4; round++) {
        bump(seed, own, round);
        seed.low += 3;
    }
    out[threadIdx.x] = __half2float(small) + __bfloat162float(brain) + __low2float(pair) + colour.x + own.hits[2];
}
int main() {
    float *out;
    cudaMalloc(&out, 256);
    Body seed{};
    seed.tag = -7, seed.mass = 1.25, seed.low = 6, seed.mode = Mode::busy;
    bodies<<<2, 64>>>(seed, out);
    cudaDeviceSynchronize();
}
