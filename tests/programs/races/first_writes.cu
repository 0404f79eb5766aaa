#include <cstdio>
struct Cell { unsigned kind : 4, age : 12; };
__global__ void reset(int *n) { atomicExch(n, 0); }
__global__ void count(int *n) { atomicAdd(n, 1); }
__global__ void make(Cell *c) { c[threadIdx.x].kind = 1; c[threadIdx.x].age = threadIdx.x; }
int main() { int *n, h; Cell *c, r; cudaMalloc(&n, 4); cudaMalloc(&c, 32 * sizeof(Cell));
  reset<<<1, 1>>>(n); count<<<1, 64>>>(n); make<<<1, 32>>>(c);
  cudaMemcpy(&h, n, 4, cudaMemcpyDeviceToHost); cudaMemcpy(&r, c + 5, sizeof r, cudaMemcpyDeviceToHost); printf("%d %d\n", h, r.age); }
