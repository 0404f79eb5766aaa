#include <cstdio>
struct Node { int child, next; };
__device__ int count(const Node *t, int at) {
    int n = 1;
    for (int c = t[at].child; c >= 0; c = t[c].next)
        n += count(t, c);
    return n;
}
__global__ void size(const Node *t, int *out) { *out = count(t, 0); }
int main() {
    Node h[5] = {{1, -1}, {3, 2}, {-1, -1}, {-1, 4}, {-1, 3}};
    Node *t; int *out, n;
    cudaMalloc(&t, sizeof h); cudaMalloc(&out, 4);
    cudaMemcpy(t, h, sizeof h, cudaMemcpyHostToDevice);
    size<<<1, 1>>>(t, out);
    cudaMemcpy(&n, out, 4, cudaMemcpyDeviceToHost);
    printf("nodes %d\n", n);
}
