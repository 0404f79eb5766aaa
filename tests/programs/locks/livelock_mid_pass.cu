__global__ void move(int *lk) {
    int a = threadIdx.x & 1, b = 1 - a;
    while (true) {
        if (atomicCAS(&lk[a], 0, 1) == 0) {
            if (atomicCAS(&lk[b], 0, 1) == 0) break;
            __nanosleep(1000);
            atomicExch(&lk[a], 0);
        }
    }
    atomicExch(&lk[b], 0); atomicExch(&lk[a], 0);
}
int main() { int *l; cudaMalloc(&l, 8); cudaMemset(l, 0, 8); move<<<1, 2>>>(l); cudaDeviceSynchronize(); }
