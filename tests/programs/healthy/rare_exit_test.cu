#include <cstdio>

__global__ void count_hits(unsigned x, int wanted, unsigned *last) {
    int hits = 0;
    while (true) {
        x = x * 1664525u + 1013904223u;
        if ((x & 0x3ffffff) == 0) {
            last[hits] = x;
            if (++hits == wanted) break;
        }
    }
}

int main() {
    unsigned *last;
    cudaMalloc(&last, 2 * sizeof(unsigned));
    cudaMemset(last, 0, 2 * sizeof(unsigned));
    count_hits<<<1, 1>>>(1, 2, last);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
