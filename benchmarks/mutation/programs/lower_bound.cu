// Each thread finds where its key belongs in a sorted array.
__device__ int lower_bound(const int *a, int n, int key) {
    int lo = 0;
    int hi = n;
    while (lo < hi) {  // waits: search
        int mid = (lo + hi) / 2;  // serves: search
        if (a[mid] < key) {
            lo = mid + 1;  // serves: search
        } else {
            hi = mid;  // serves: search
        }
    }
    return lo;
}

__global__ void fill(int *a) {
    a[threadIdx.x] = 3 * threadIdx.x;
}

__global__ void rank_keys(const int *a, int n, int *ranks) {
    ranks[threadIdx.x] = lower_bound(a, n, 2 * threadIdx.x);
    __syncthreads();
    if (threadIdx.x == 0) ranks[0] = ranks[30];
}

int main() {
    int *a, *ranks;
    cudaMalloc(&a, 128 * sizeof(int));
    cudaMalloc(&ranks, 64 * sizeof(int));
    fill<<<1, 128>>>(a);
    rank_keys<<<1, 64>>>(a, 50, ranks);
    int h;
    cudaMemcpy(&h, ranks, sizeof h, cudaMemcpyDeviceToHost);
    return h != 20;
}
