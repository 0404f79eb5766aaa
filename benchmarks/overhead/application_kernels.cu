// Kernels in other styles than those of kernels.cu. All take (input, output, size).

// C = A B, with an 8 x 8 tile of C in each thread's registers.
extern "C" __global__ void __launch_bounds__(256) register_gemm(const float* x, float* y, int n) {
    __shared__ float a[8][128], b[8][128];
    const float* left = x + (size_t)blockIdx.y * 128 * n;
    const float* right = x + (size_t)n * n + blockIdx.x * 128;
    const int across = threadIdx.x % 16 * 4, down = threadIdx.x / 16 * 4;
    float sums[8][8] = {};
    for (int k = 0; k < n; k += 8) {
        const float4 row = *(const float4*)&left[threadIdx.x / 2 * n + k + threadIdx.x % 2 * 4];
        const float values[] = {row.x, row.y, row.z, row.w};
        for (int i = 0; i < 4; ++i) a[threadIdx.x % 2 * 4 + i][threadIdx.x / 2] = values[i];
        *(float4*)&b[threadIdx.x / 32][threadIdx.x % 32 * 4] = *(const float4*)&right[(k + threadIdx.x / 32) * n + threadIdx.x % 32 * 4];
        __syncthreads();
#pragma unroll
        for (int step = 0; step < 8; ++step)
#pragma unroll
            for (int i = 0; i < 8; ++i)
#pragma unroll
                for (int j = 0; j < 8; ++j)
                    sums[i][j] += a[step][down + i / 4 * 64 + i % 4] * b[step][across + j / 4 * 64 + j % 4];
        __syncthreads();
    }
    for (int i = 0; i < 8; ++i)
        for (int j = 0; j < 8; ++j)
            y[(blockIdx.y * 128 + down + i / 4 * 64 + i % 4) * n + blockIdx.x * 128 + across + j / 4 * 64 + j % 4] = sums[i][j];
}

// One query a thread, against tiles of keys and values, with a running softmax.
extern "C" __global__ void __launch_bounds__(128) attention(const float* x, float* y, int n) {
    constexpr int kWidth = 32, kTile = 32;
    __shared__ float keys[kTile][kWidth], values[kTile][kWidth];
    const float* head = x + (size_t)blockIdx.y * 3 * n * kWidth;
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    float query[kWidth], out[kWidth] = {}, peak = -1e30f, total = 0.0f;
    for (int d = 0; d < kWidth; ++d) query[d] = head[row * kWidth + d];
    for (int first = 0; first < n; first += kTile) {
        for (int i = threadIdx.x; i < kTile * kWidth; i += blockDim.x) {
            keys[0][i] = head[(n + first) * kWidth + i];
            values[0][i] = head[(2 * n + first) * kWidth + i];
        }
        __syncthreads();
        for (int key = 0; key < kTile; ++key) {
            float score = 0.0f;
            for (int d = 0; d < kWidth; ++d) score += query[d] * keys[key][d];
            const float higher = fmaxf(peak, score), fade = __expf(peak - higher), weight = __expf(score - higher);
            for (int d = 0; d < kWidth; ++d) out[d] = out[d] * fade + weight * values[key][d];
            total = total * fade + weight;
            peak = higher;
        }
        __syncthreads();
    }
    for (int d = 0; d < kWidth; ++d) y[((size_t)blockIdx.y * n + row) * kWidth + d] = out[d] / total;
}

// A warp for each row: three short loops, with shuffles between them.
extern "C" __global__ void row_softmax(const float* x, float* y, int n) {
    const size_t row = (size_t)(blockIdx.x * blockDim.x + threadIdx.x) / 32 * n;
    float peak = -1e30f, total = 0.0f;
    for (int i = threadIdx.x % 32; i < n; i += 32) peak = fmaxf(peak, x[row + i]);
    for (int d = 16; d; d /= 2) peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, d));
    for (int i = threadIdx.x % 32; i < n; i += 32) total += __expf(x[row + i] - peak);
    for (int d = 16; d; d /= 2) total += __shfl_xor_sync(~0u, total, d);
    for (int i = threadIdx.x % 32; i < n; i += 32) y[row + i] = __expf(x[row + i] - peak) / total;
}

// Short-lived threads, each with a loop whose length depends on the data.
extern "C" __global__ void binary_search(const float* x, float* y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    int low = 0, high = n;
    while (low < high) {
        const int middle = (low + high) / 2;
        if (x[middle] < x[i]) low = middle + 1;
        else high = middle;
    }
    y[i] = low;
}

// The textbook reduction, whose loop depends on the block's size.
extern "C" __global__ void block_reduce(const float* x, float* y, int n) {
    __shared__ float partial[1024];
    partial[threadIdx.x] = x[blockIdx.x * blockDim.x + threadIdx.x];
    __syncthreads();
    for (int stride = blockDim.x / 2; stride > 0; stride /= 2) {
        if (threadIdx.x < stride) partial[threadIdx.x] += partial[threadIdx.x + stride];
        __syncthreads();
    }
    if (threadIdx.x == 0) y[blockIdx.x] = partial[0];
}

// Two nested loops whose radius is known only at run time.
extern "C" __global__ void box_filter(const float* x, float* y, int n) {
    const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y, radius = 1 + n / 4096;
    float sum = 0.0f;
    for (int down = -radius; down <= radius; ++down)
        for (int across = -radius; across <= radius; ++across)
            sum += x[min(max(row + down, 0), n - 1) * n + min(max(column + across, 0), n - 1)];
    y[row * n + column] = sum;
}

// Each warp takes one of many spin locks, again and again.
__device__ int bucket_locks[4096];
extern "C" __global__ void locked_buckets(const float* x, float* y, int n) {
    if (threadIdx.x % 32) return;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        const int bucket = x[i] * 4096;
        while (atomicCAS(&bucket_locks[bucket], 0, 1)) {}
        __threadfence();
        ((volatile float*)y)[bucket] += x[i];
        __threadfence();
        atomicExch(&bucket_locks[bucket], 0);
    }
}
