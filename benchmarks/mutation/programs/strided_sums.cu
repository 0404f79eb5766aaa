// Loops whose steps come from the host: a stride over the input, and a doubling tree.
__global__ void reduce(const int *in, int *out, int n, int stride, int radix) {
    __shared__ int part[64];
    int sum = 0;
    for (int i = threadIdx.x; i < n; i += stride) {  // waits: gather
        sum += in[i];
    }
    part[threadIdx.x] = sum;
    __syncthreads();
    int span = 1;  // serves: tree
    while (span < blockDim.x) {  // waits: tree
        if (threadIdx.x % (2 * span) == 0) part[threadIdx.x] += part[(threadIdx.x + span) % 64];
        __syncthreads();
        span *= radix;  // serves: tree
    }
    if (threadIdx.x == 0) *out = part[0];
}

int main() {
    const int n = 256;
    int h[n];
    for (int i = 0; i < n; i++) h[i] = 1;
    int *in, *out;
    cudaMalloc(&in, sizeof h);
    cudaMalloc(&out, sizeof(int));
    cudaMemcpy(in, h, sizeof h, cudaMemcpyHostToDevice);
    int threads = 64;
    int blocks = 1;  // serves: gather
    int stride = threads * blocks;
    int radix = 2;  // serves: tree
    reduce<<<1, threads>>>(in, out, n, stride, radix);
    int total;
    cudaMemcpy(&total, out, sizeof total, cudaMemcpyDeviceToHost);
    return total != n;
}
