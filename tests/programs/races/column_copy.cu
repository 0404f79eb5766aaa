#include <cstdio>
__global__ void fill_right(int *table, int pitch) { table[blockIdx.x * pitch + 8 + threadIdx.x] = 1; }
int main() {
    int *table, *rows;
    cudaMalloc(&table, 4 * 16 * sizeof(int));
    cudaMallocHost(&rows, 4 * 16 * sizeof(int));
    for (int i = 0; i < 64; i++) rows[i] = 2;
    cudaStream_t work, copy;
    cudaStreamCreate(&work);
    cudaStreamCreate(&copy);
    fill_right<<<4, 8, 0, work>>>(table, 16);
    cudaMemcpy2DAsync(table, 64, rows, 64, 9 * sizeof(int), 4, cudaMemcpyHostToDevice, copy);
    cudaDeviceSynchronize();
    cudaMemcpy(rows, table, 256, cudaMemcpyDeviceToHost);
    printf("%d %d\n", rows[16], rows[31]);
}
