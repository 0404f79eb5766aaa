// Connected components of a path, by spreading the least label until the block agrees that nothing changed.
__global__ void components(int *out, int n) {
    __shared__ int label[66];
    int v = threadIdx.x;
    label[v] = v;
    __syncthreads();
    int busy = 1;
    while (busy) {  // waits: settle
        int changed = 0;  // serves: settle
        int best = v > 0 && v < n ? label[v - 1] : label[v];
        __syncthreads();  // serves: settle
        if (best < label[v]) {  // serves: settle
            label[v] = best;  // serves: settle
            changed = 1;
        }
        busy = __syncthreads_or(changed);  // serves: settle
    }
    out[v] = label[v];
}

int main() {
    int *out;
    cudaMalloc(&out, 64 * sizeof(int));
    components<<<1, 64>>>(out, 40);
    int h;
    cudaMemcpy(&h, out + 39, sizeof h, cudaMemcpyDeviceToHost);
    return h != 0;
}
