#include <cstdio>

__global__ void checksum(const int *data, int n, int *sum) {
    int total = 0;
    for (unsigned char i = 0; i < n; ++i) total += data[i];
    *sum = total;
}

int main() {
    int *data;
    cudaMalloc(&data, 300 * sizeof(int));
    cudaMemset(data, 0, 300 * sizeof(int));
    int *sum;
    cudaMalloc(&sum, sizeof(int));
    cudaMemset(sum, 0, sizeof(int));
    checksum<<<1, 1>>>(data, 300, sum);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
