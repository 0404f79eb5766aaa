// Each thread walks a linked list to its end.
__global__ void rank_nodes(const int *next, int *rank, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int node = i;
    int steps = 0;
    while (next[node] != node) {  // waits: walk
        node = next[node];  // serves: walk
        steps++;
    }
    int hops = 0;
    for (int at = i; at != n - 1; at = next[at]) hops++;  // waits: again
    rank[i] = steps + hops;
}

int main() {
    const int n = 24;
    int links[n];
    for (int i = 0; i < n; i++) {
        links[i] = i + 1;  // serves: walk again
    }
    links[n - 1] = n - 1;  // serves: walk again
    int *next, *rank;
    cudaMalloc(&next, 2 * sizeof links);
    cudaMalloc(&rank, sizeof links);
    cudaMemcpy(next, links, sizeof links, cudaMemcpyHostToDevice);  // serves: walk again
    rank_nodes<<<1, 32>>>(next, rank, n);
    int h;
    cudaMemcpy(&h, rank, sizeof h, cudaMemcpyDeviceToHost);
    return h != 46;
}
