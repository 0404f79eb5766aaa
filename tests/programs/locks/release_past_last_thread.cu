__global__ void count(int *lock, volatile int *total) {
    while (atomicCAS(lock, 0, 1) != 0) {}
    *total = *total + 1;
    if (threadIdx.x == blockDim.x) atomicExch(lock, 0);
}
int main() { int *w; cudaMalloc(&w, 8); cudaMemset(w, 0, 8); count<<<2, 1>>>(w, w + 1); cudaDeviceSynchronize(); }
