#include <cstdio>

__global__ void rally(volatile int *turn, int rounds) {
    int me = blockIdx.x;
    for (int round = 0; round < rounds; ++round) {
        while (turn[me] < round + me) {}
        if (me == 0 && round == 5) continue;
        turn[1 - me] = round + 1;
    }
}

int main() {
    int *turn;
    cudaMalloc(&turn, 2 * sizeof(int));
    cudaMemset(turn, 0, 2 * sizeof(int));
    rally<<<2, 1>>>(turn, 10);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
