// What first lessons do: query the card, time a tiled product, convolve from constant memory, overlap copies.
#include <cuda_profiler_api.h>
#include <cmath>
#include <vector>
#include "check.h"

constexpr int TILE = 16, N = 48;
__constant__ float weights[3];
__device__ unsigned bins[8];

__global__ void product(const float *a, const float *b, float *c) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int row = blockIdx.y * TILE + threadIdx.y, column = blockIdx.x * TILE + threadIdx.x;
    float sum = 0;
    for (int step = 0; step < N; step += TILE) {
        left[threadIdx.y][threadIdx.x] = a[row * N + step + threadIdx.x];
        right[threadIdx.y][threadIdx.x] = b[(step + threadIdx.y) * N + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += left[threadIdx.y][k] * right[k][threadIdx.x];
        __syncthreads();
    }
    c[row * N + column] = sum;
}

__global__ void smooth(const float *in, float *out, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x + 1; i < n - 1; i += gridDim.x * blockDim.x)
        out[i] = weights[0] * in[i - 1] + weights[1] * in[i] + weights[2] * in[i + 1];
}

template <class T, class F> __global__ void apply(T *data, F f) { f(data[blockIdx.x * blockDim.x + threadIdx.x]); }
struct Tally { __device__ void operator()(int &x) const { atomicAdd(&bins[x % 8], 1); x *= 2; } };

struct Managed {
    void *operator new(size_t size) { void *p; CHECK(cudaMallocManaged(&p, size)); return p; }
    void operator delete(void *p) { CHECK(cudaFree(p)); }
};
struct Link : Managed { int value; Link *next; };
static __global__ void walk(Link *head) { for (Link *p = head->next; p; p = p->next) head->value += p->value; }

int main() {
    int count, device, clock;
    size_t free_bytes, total_bytes;
    cudaDeviceProp card;
    CHECK(cudaGetDeviceCount(&count));
    CHECK(cudaSetDevice(count - 1));
    CHECK(cudaSetDeviceFlags(cudaDeviceMapHost));
    CHECK(cudaFree(0));
    CHECK(cudaGetDevice(&device));
    CHECK(cudaGetDeviceProperties(&card, device));
    CHECK(cudaDeviceGetAttribute(&clock, cudaDevAttrClockRate, device));
    CHECK(cudaMemGetInfo(&free_bytes, &total_bytes));
    EXPECT(card.warpSize == 32 && clock > 0 && free_bytes <= total_bytes);
    CHECK(cudaProfilerStart());

    std::vector<float> a(N * N), c(N * N);
    for (int i = 0; i < N * N; i++) a[i] = i % 5;
    float *d_a, *d_c, ms, taps[] = {1, 2, 1};
    cudaEvent_t start, stop;
    CHECK(cudaMalloc(&d_a, N * N * 4));
    CHECK(cudaMalloc(&d_c, N * N * 4));
    CHECK(cudaMemcpy(d_a, a.data(), N * N * 4, cudaMemcpyDefault));
    CHECK(cudaFuncSetCacheConfig(product, cudaFuncCachePreferShared));
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&stop));
    CHECK(cudaEventRecord(start));
    product<<<dim3(N / TILE, N / TILE), dim3(TILE, TILE)>>>(d_a, d_a, d_c);
    CHECK(cudaEventRecord(stop));
    CHECK(cudaEventSynchronize(stop));
    CHECK(cudaEventElapsedTime(&ms, start, stop));
    CHECK(cudaMemcpy(c.data(), d_c, N * N * 4, cudaMemcpyDeviceToHost));
    float expected = 0;
    for (int k = 0; k < N; k++) expected += a[20 * N + k] * a[k * N + 33];
    EXPECT(ms > 0 && c[20 * N + 33] == expected);

    int grid, block;
    CHECK(cudaMemcpyToSymbol(weights, taps, sizeof taps));
    CHECK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, smooth));
    smooth<<<2, block>>>(d_a, d_c, N * N);
    CHECK(cudaMemcpy(c.data(), d_c, N * N * 4, cudaMemcpyDeviceToHost));
    EXPECT(c[2204] == a[2203] + 2 * a[2204] + a[2205]);

    int *pinned, *d;
    unsigned counts[8];
    cudaStream_t streams[4];
    CHECK(cudaMallocHost(&pinned, 4096));
    CHECK(cudaMalloc(&d, 4096));
    for (int i = 0; i < 1024; i++) pinned[i] = i;
    for (int s = 0; s < 4; s++) {
        CHECK(cudaStreamCreate(&streams[s]));
        CHECK(cudaMemcpyAsync(d + 256 * s, pinned + 256 * s, 1024, cudaMemcpyHostToDevice, streams[s]));
        apply<<<2, 128, 0, streams[s]>>>(d + 256 * s, Tally());
        CHECK(cudaMemcpyAsync(pinned + 256 * s, d + 256 * s, 1024, cudaMemcpyDeviceToHost, streams[s]));
    }
    CHECK(cudaMemcpyFromSymbol(counts, bins, sizeof counts));
    EXPECT(counts[5] == 128 && pinned[1000] == 2000);

    Link *head = nullptr;
    for (int i = 1; i <= 100; i++) {
        Link *link = new Link;
        link->value = i, link->next = head, head = link;
    }
    walk<<<1, 1>>>(head);
    CHECK(cudaDeviceSynchronize());
    EXPECT(head->value == 5050);
    delete head;
    CHECK(cudaDeviceReset());
    printf("PASSED\n");
}
