// Shifts a periodic volume by one cell a step, all steps in one launch.
#include <cstdio>

struct GridBarrier {
    unsigned waiting;
    volatile bool sense;

    __device__ void sync(bool &mine) {
        mine = !mine;
        __syncthreads();
        if ((threadIdx.x | threadIdx.y | threadIdx.z) == 0) {
            const unsigned last = gridDim.x * gridDim.y * gridDim.z - 1;
            __threadfence();
            if (atomicInc(&waiting, last) == last) { __threadfence(); sense = mine; }
            else while (sense != mine) {}
            __threadfence();
        }
        __syncthreads();
    }
};

constexpr int CELLS = 16 * 16 * 16;
__device__ GridBarrier gate;
__device__ int field[2][CELLS];

__global__ void __launch_bounds__(1024) advect(int steps) {
    const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    const int first = block * 1024 + (threadIdx.z * 8 + threadIdx.y) * 16 + threadIdx.x;
    const int stride = gridDim.x * gridDim.y * gridDim.z * 1024;
    bool sense = false;
    for (int s = 0; s < steps; ++s) {
        for (int c = first; c < CELLS; c += stride)
            field[~s & 1][c] = __ldcg(&field[s & 1][(c + 1) % CELLS]);
        gate.sync(sense);
    }
}

int main() {
    static int host[CELLS];
    for (int c = 0; c < CELLS; ++c) host[c] = c;
    cudaMemcpyToSymbol(field, host, sizeof host);
    advect<<<dim3(2, 2, 2), dim3(16, 8, 8)>>>(3);
    cudaMemcpyFromSymbol(host, field, sizeof host, sizeof host);
    printf("%d %d\n", host[0], host[CELLS - 1]);
}
