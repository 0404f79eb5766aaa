// Cooperative groups and libcu++.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/latch>
#include <cuda/pipeline>
#include <cuda/semaphore>
#include <cuda/std/complex>

#include "results.cuh"

#pragma nv_diag_suppress static_var_with_dynamic_init
namespace cg = cooperative_groups;

__global__ void tiles(int* out) {
    auto block = cg::this_thread_block();
    auto eight = cg::tiled_partition<8>(block);
    auto wide = cg::tiled_partition<64>(block);
    int value = scramble(global_id()) % 100;
    int total = cg::reduce(eight, value, cg::greater<int>()) + cg::inclusive_scan(eight, value) + eight.shfl_up(value, 2);
    wide.sync();
    out[global_id()] = total + cg::reduce(wide, value, cg::plus<int>()) + wide.shfl(value, 40) + wide.any(value > 98);
}

__global__ void partitions(int* out) {
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    int value = scramble(global_id()) % 100;
    auto alike = cg::labeled_partition(warp, value % 3);
    auto side = cg::binary_partition(warp, value > 30);
    out[global_id()] = cg::reduce(alike, (float)value, cg::plus<float>()) + cg::exclusive_scan(side, value) + side.size();
    if (value % 2) out[global_id()] += cg::coalesced_threads().thread_rank();
}

__global__ void whole_grid(int* out) {
    auto grid = cg::this_grid();
    int value = global_id();
    for (int round = 0; round < 4; ++round) {
        out[global_id()] = value;
        grid.sync();
        value += out[(global_id() + 777) % grid.size()];
        grid.sync();
    }
    out[global_id()] = value;
}

__global__ void __cluster_dims__(4) clusters(int* out) {
    __shared__ int bins[64];
    auto cluster = cg::this_cluster();
    bins[threadIdx.x] = 0;
    cluster.sync();
    atomicAdd(cluster.map_shared_rank(bins, scramble(global_id()) % 4) + threadIdx.x / 2, global_id());
    cluster.sync();
    out[global_id()] = bins[threadIdx.x];
}

__device__ __align__(16) int source[1024];
__global__ void fill(int* out) { out[global_id()] = source[global_id()] = scramble(global_id()); }

__global__ void pipelined(int* out) {
    __shared__ __align__(16) int stages[2][128];
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    auto block = cg::this_thread_block();
    auto pipeline = cuda::make_pipeline(block, &state);
    for (int next = 0, batch = 0; batch < 8; ++batch) {
        for (; next < 8 && next < batch + 2; ++next) {
            pipeline.producer_acquire();
            cuda::memcpy_async(block, stages[next % 2], source + 128 * next, sizeof stages[0], pipeline);
            pipeline.producer_commit();
        }
        pipeline.consumer_wait();
        out[global_id()] ^= stages[batch % 2][127 - threadIdx.x];
        pipeline.consumer_release();
    }
    block.sync();
    cg::memcpy_async(block, stages[0], source + 3, 101 * sizeof(int));
    cg::wait(block);
    out[global_id()] += stages[0][threadIdx.x % 101];
}

__device__ cuda::binary_semaphore<cuda::thread_scope_device> turnstile(1);
using Latch = cuda::latch<cuda::thread_scope_device>;
__device__ Latch* everyone;
__global__ void make_latch(int count) { everyone = new Latch(count); }
__device__ cuda::atomic<int, cuda::thread_scope_device> ticket(0);
__device__ int guarded;
__global__ void waiting(int* out) {
    turnstile.acquire();
    guarded += global_id();
    turnstile.release();
    everyone->arrive_and_wait();
    out[global_id()] = guarded;
    if (threadIdx.x) return;
    int mine = gridDim.x - 1 - blockIdx.x;
    for (int seen; (seen = ticket.load()) != mine;) ticket.wait(seen);
    ticket.store(mine + 1);
    ticket.notify_all();
}

__global__ void small_atomics(int* out) {
    __shared__ unsigned char bytes[4];
    __shared__ float highest;
    __shared__ cuda::barrier<cuda::thread_scope_block> gate;
    if (threadIdx.x < 4) bytes[threadIdx.x] = highest = 0;
    if (threadIdx.x == 0) init(&gate, blockDim.x);
    __syncthreads();
    cuda::atomic_ref<unsigned char, cuda::thread_scope_block>(bytes[threadIdx.x % 4]) += 3;
    cuda::atomic_ref<float, cuda::thread_scope_block>(highest).fetch_max(scramble(global_id()) % 500);
    auto token = gate.arrive();
    cuda::std::complex<double> z(threadIdx.x, 2);
    gate.wait(std::move(token));
    out[global_id()] = bytes[threadIdx.x % 4] + highest + (z * z).imag();
}

int main() {
    REPORT(tiles, 2, 128);
    REPORT(partitions, 2, 64);
    report("whole_grid", 40 * 96, [](int* out) {
        void* arguments[] = {&out};
        cudaLaunchCooperativeKernel((void*)whole_grid, 40, 96, arguments);
    });
    REPORT(clusters, 8, 64);
    REPORT(fill, 4, 256);
    REPORT(pipelined, 2, 128);
    make_latch<<<1, 1>>>(4 * 64);
    REPORT(waiting, 4, 64);
    REPORT(small_atomics, 2, 96);
}
