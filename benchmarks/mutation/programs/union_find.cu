// Joins neighbouring elements into one set, with compare-and-swap on the parents.
__device__ int find_root(volatile int *parent, int v) {
    while (parent[v] != v) {  // waits: climb
        v = parent[v];  // serves: climb
    }
    return v;
}

__global__ void init(int *parent) {
    parent[threadIdx.x] = threadIdx.x;  // serves: climb
}

__global__ void unite(int *parent) {
    int a = threadIdx.x;
    int b = threadIdx.x + 1;
    bool joined = false;
    while (!joined) {  // waits: retry
        a = find_root(parent, a);  // serves: retry
        b = find_root(parent, b);  // serves: retry
        int low = min(a, b);
        int high = max(a, b);
        joined = a == b || atomicCAS(&parent[high], high, low) == high;  // serves: retry climb
    }
}

__global__ void count_roots(int *parent, int *roots) {
    if (find_root(parent, threadIdx.x) == threadIdx.x) atomicAdd(roots, 1);  // waits: climb
}

int main() {
    int *parent, *roots;
    cudaMalloc(&parent, 64 * sizeof(int));
    cudaMalloc(&roots, sizeof(int));
    cudaMemset(roots, 0, sizeof(int));
    init<<<1, 64>>>(parent);  // serves: climb retry
    unite<<<1, 32>>>(parent);
    count_roots<<<1, 33>>>(parent, roots);
    int h;
    cudaMemcpy(&h, roots, sizeof h, cudaMemcpyDeviceToHost);
    return h != 1;
}
