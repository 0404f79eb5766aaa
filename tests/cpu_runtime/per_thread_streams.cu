// Hangs if the two threads share a default stream.
#include <cstdio>
#include <thread>

__device__ volatile int flag;
__global__ void await() { while (flag == 0) {} }

int main() {
    await<<<1, 1>>>();
    std::thread([] { int one = 1; cudaMemcpyToSymbol(flag, &one, sizeof one); }).join();
    printf(cudaStreamSynchronize(0) ? "failed\n" : "released\n");
}
