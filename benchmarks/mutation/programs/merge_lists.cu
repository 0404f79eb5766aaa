// Each thread counts the values that two sorted lists share.
__global__ void merge(const int *a, const int *b, int n, int *total) {
    __shared__ int sum;
    if (threadIdx.x == 0) sum = 0;
    __syncthreads();
    int i = 0;
    int j = 0;
    int common = 0;
    while (i < n && j < n) {  // waits: walk
        if (a[i] < b[j]) {  // serves: walk
            i++;  // serves: walk
        } else if (a[i] > b[j]) {  // serves: walk
            j++;  // serves: walk
        } else if (a[i] == b[j]) {  // serves: walk
            common++;
            i += 1;  // serves: walk
        }
    }
    atomicAdd(&sum, common);
    __syncthreads();
    if (threadIdx.x == 0) *total = sum;
}

int main() {
    int ha[8] = {1, 3, 4, 7, 9, 12, 15, 20};
    int hb[8] = {2, 3, 5, 7, 8, 13, 15, 21};
    int *a, *b, *total;
    cudaMalloc(&a, sizeof ha);
    cudaMalloc(&b, sizeof hb);
    cudaMalloc(&total, sizeof(int));
    cudaMemcpy(a, ha, sizeof ha, cudaMemcpyHostToDevice);
    cudaMemcpy(b, hb, sizeof hb, cudaMemcpyHostToDevice);
    merge<<<1, 32>>>(a, b, 7, total);
    int h;
    cudaMemcpy(&h, total, sizeof h, cudaMemcpyDeviceToHost);
    return h != 96;
}
