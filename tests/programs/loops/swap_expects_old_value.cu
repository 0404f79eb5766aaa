__global__ void fmaxk(float *m, const float *x) {
    float v = x[blockIdx.x * blockDim.x + threadIdx.x];
    int old = __float_as_int(*m);
    __syncthreads();
    while (v > __int_as_float(old)) {
        if (atomicCAS((int *)m, old, __float_as_int(v)) == old) break;
    }
}
int main() { float *x, *r; cudaMallocManaged(&x, 256); cudaMallocManaged(&r, 4); *r = 0;
    for (int i = 0; i < 64; i++) x[i] = i + 1;
    fmaxk<<<1, 64>>>(r, x); cudaDeviceSynchronize(); }
