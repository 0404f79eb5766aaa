// CUB, from a warp up to the device.
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "results.cuh"

__global__ void in_a_block(int* out) {
    using Sort = cub::BlockRadixSort<int, 128, 2>;
    using Scan = cub::BlockScan<int, 128>;
    using Reduce = cub::WarpReduce<float>;
    __shared__ Sort::TempStorage sorting;
    __shared__ Scan::TempStorage scanning;
    __shared__ Reduce::TempStorage reducing[4];
    int keys[2] = {(int)scramble(global_id()) % 999 - 500, (int)scramble(global_id() + 900) % 999};
    Sort(sorting).Sort(keys);
    Scan(scanning).ExclusiveSum(keys[0], keys[0]);
    float total = Reduce(reducing[threadIdx.x / 32]).Sum(keys[1] * 0.5f);
    out[global_id()] = keys[0] + (threadIdx.x % 32 ? 0 : total);
}

__global__ void fill(int* out) { out[global_id()] = scramble(global_id()) % 20011 - 10000; }

template <class Step>
void on_the_device(const char* name, Step step) {
    constexpr int count = 200 * 256;
    report(name, count, [&](int* out) {
        int* in;
        void* scratch = nullptr;
        size_t size = 0;
        cudaMalloc(&in, count * sizeof(int));
        fill<<<200, 256>>>(in);
        step(scratch, size, in, out, count);
        cudaMalloc(&scratch, size);
        step(scratch, size, in, out, count);
    });
}

int main() {
    REPORT(in_a_block, 3, 128);
    on_the_device("scan", [](auto&&... all) { cub::DeviceScan::InclusiveSum(all...); });
    on_the_device("sort", [](auto&&... all) { cub::DeviceRadixSort::SortKeys(all...); });
}
