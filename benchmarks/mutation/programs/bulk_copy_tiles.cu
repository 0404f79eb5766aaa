// Loads tiles by bulk copies, which report their bytes to an mbarrier.
__global__ void sum_tiles(const int *in, int *out, int tiles) {
    __shared__ alignas(16) int tile[128];
    __shared__ unsigned long long barrier;
    unsigned bar = __cvta_generic_to_shared(&barrier);
    unsigned dst = __cvta_generic_to_shared(tile);
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(bar));  // serves: landed
        asm volatile("fence.proxy.async;");
    }
    __syncthreads();
    int parity = 0;  // serves: landed
    for (int t = 0; t < tiles; t++) {
        if (threadIdx.x == 0) {  // serves: landed
            // return if: t == tiles - 1
            asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 256;" ::"r"(bar));  // serves: landed
            asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 256, [%2];" ::"r"(dst), "l"(in + 64 * t), "r"(bar) : "memory");  // serves: landed
        }
        int landed = 0;
        while (landed == 0) {  // waits: landed
            asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0,1,0,p; }" : "=r"(landed) : "r"(bar), "r"(parity) : "memory");  // waits: landed
        }
        parity ^= 1;  // serves: landed
        atomicAdd(out, tile[threadIdx.x] & 1);
        __syncthreads();  // serves: landed
    }
}

int main() {
    int *in, *out;
    cudaMalloc(&in, 512 * sizeof(int));
    cudaMalloc(&out, sizeof(int));
    cudaMemset(in, 1, 512 * sizeof(int));
    cudaMemset(out, 0, sizeof(int));
    sum_tiles<<<1, 64>>>(in, out, 3);
    int h;
    cudaMemcpy(&h, out, sizeof h, cudaMemcpyDeviceToHost);
    return h != 192;
}
