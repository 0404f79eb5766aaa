__global__ void insert(float *table, int slots) {
    float key = threadIdx.x + 1.5f;
    for (int slot = threadIdx.x % slots;; slot = (slot + 1) % slots) {
        float old = __int_as_float(atomicCAS((int *)table + slot, 0, __float_as_int(key)));
        if (old == 0 || old == key) return;
    }
}

int main() {
    int *words;
    cudaMalloc(&words, 8 * sizeof(int));
    cudaMemset(words, 0, 8 * sizeof(int));
    insert<<<1, 9>>>((float *)words, 8);
    cudaDeviceSynchronize();
}
