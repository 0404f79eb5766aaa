__global__ void k(int *lock, volatile int *v) {
    while (atomicCAS(lock, 0, 1)) {}
    if (v[0] == 7) return;
    if (v[1] == 7) return;
    if (v[2] == 7) return;
    if (v[3] == 0) return;
    v[4] = v[4] + 1;
    atomicExch(lock, 0);
}
int main() { int *l; cudaMalloc(&l, 64); cudaMemset(l, 0, 64); k<<<2, 1>>>(l, l + 1); cudaDeviceSynchronize(); }
