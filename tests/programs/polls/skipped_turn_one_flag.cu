#include <cstdio>

__global__ void rally(int *ball, int rounds) {
    for (int round = 0; round < rounds; ++round) {
        int mine = 2 * round + blockIdx.x;
        while (atomicAdd(ball, 0) != mine) {}
        if (mine != 6) atomicExch(ball, mine + 1);
    }
}

int main() {
    int *ball;
    cudaMalloc(&ball, sizeof(int));
    cudaMemset(ball, 0, sizeof(int));
    rally<<<2, 1>>>(ball, 100);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
