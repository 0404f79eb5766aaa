// Thrust, CUB and libcu++ from the host.
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/util_allocator.cuh>
#include <cuda/atomic>
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/extrema.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/universal_vector.h>
#include "check.h"

struct Odd { __host__ __device__ bool operator()(int x) const { return x & 1; } };
using Turn = cuda::atomic<int, cuda::thread_scope_system>;
__global__ void answer(Turn *turn) { turn->wait(0); turn->store(2); }

thrust::device_vector<int> odd(5000);

int main() {
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    thrust::counting_iterator<int> zero(0);
    EXPECT(thrust::copy_if(thrust::cuda::par.on(stream), zero, zero + 10000, odd.begin(), Odd()) == odd.end());
    odd[17] = 12345;
    EXPECT(thrust::max_element(odd.begin(), odd.end()) - odd.begin() == 17);
    odd[17] = 35;

    thrust::universal_vector<int> results(5);
    cub::CachingDeviceAllocator pool;
    int *in = thrust::raw_pointer_cast(odd.data()), *out = thrust::raw_pointer_cast(results.data());
    void *scratch = nullptr;
    size_t bytes = 0;
    CHECK(cub::DeviceReduce::Sum(scratch, bytes, in, out, 5000));
    CHECK(pool.DeviceAllocate(&scratch, bytes));
    CHECK(cub::DeviceReduce::Sum(scratch, bytes, in, out, 5000));
    CHECK(pool.DeviceFree(scratch));
    CHECK(cub::DeviceHistogram::HistogramEven(nullptr, bytes, in, out + 1, 5, 0, 10000, 5000, stream));
    CHECK(cudaMallocAsync(&scratch, bytes, stream));
    CHECK(cub::DeviceHistogram::HistogramEven(scratch, bytes, in, out + 1, 5, 0, 10000, 5000, stream));
    CHECK(cudaFreeAsync(scratch, stream));
    CHECK(cudaDeviceSynchronize());
    EXPECT(results[0] == 25000000 && results[3] == 1250);

    Turn *turn;
    CHECK(cudaMallocManaged(&turn, sizeof *turn));
    new (turn) Turn(0);
    answer<<<1, 1>>>(turn);
    turn->store(1);
    turn->wait(1);
    EXPECT(turn->load() == 2);

    try {
        thrust::device_vector<int> huge(1ull << 40);
    } catch (const std::bad_alloc &) {
        printf("PASSED\n");
    }
}
