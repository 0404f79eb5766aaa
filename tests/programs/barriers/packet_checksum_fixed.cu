// Warp 0 loads a packet in chunks; warp 1 sums the chunks column by column.
#include <cstdio>

enum { FULL = 1, FREE = 2 };
template <int Id> __device__ void bar_sync() { asm volatile("bar.sync %0, 64;" ::"n"(Id) : "memory"); }
template <int Id> __device__ void bar_arrive() { asm volatile("bar.arrive %0, 64;" ::"n"(Id) : "memory"); }

__global__ void checksum(const unsigned char *packet, int bytes, int *out) {
    __shared__ int chunk[32], sums[32];
    const int lane = threadIdx.x & 31;
    if (threadIdx.x < 32) {
        for (int c = 0; c < (bytes + 31) / 32; ++c) {
            chunk[lane] = c * 32 + lane < bytes ? packet[c * 32 + lane] : 0;
            bar_arrive<FULL>();
            bar_sync<FREE>();
        }
    } else {
        int sum = 0;
        for (int done = 0; done < bytes; done += 32) {
            bar_sync<FULL>();
            sum += chunk[lane];
            bar_arrive<FREE>();
        }
        sums[lane] = sum;
    }
    __syncthreads();
    if (threadIdx.x < 32) out[lane] = sums[lane];
}

int main() {
    unsigned char packet[100], *d_packet;
    for (int i = 0; i < 100; ++i) packet[i] = i;
    int out[32], *d_out;
    cudaMalloc(&d_packet, sizeof packet);
    cudaMalloc(&d_out, sizeof out);
    cudaMemcpy(d_packet, packet, sizeof packet, cudaMemcpyHostToDevice);
    checksum<<<1, 64>>>(d_packet, 100, d_out);
    cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost);
    printf("%d %d\n", out[0], out[31]);
}
