// Each block runs one task of a graph, once its count of unfinished inputs is zero.
#include <vector>

__global__ void run_tasks(int *pending, const int *successor, int *done, int n) {
    int task = blockIdx.x;
    if (threadIdx.x == 0) {
        while (atomicAdd(&pending[task], 0) > 0) {}  // waits: inputs
    }
    __syncthreads();
    // return if: task == 2
    if (threadIdx.x == 0) {  // serves: inputs
        done[task] = 1;
        __threadfence();
        int next = successor[task];  // serves: inputs
        if (next < n) atomicSub(&pending[next], 1);  // serves: inputs
    }
}

int main() {
    const int n = 7;
    std::vector<int> successor(n), pending(n, 0);  // serves: inputs
    for (int i = 0; i < n; i++) {
        successor[i] = 4 + i / 2;  // serves: inputs
        if (successor[i] < n) pending[successor[i]] += 1;  // serves: inputs
    }
    int *d_pending, *d_successor, *d_done;
    size_t bytes = n * sizeof(int);
    cudaMalloc(&d_pending, bytes);
    cudaMalloc(&d_successor, bytes);
    cudaMalloc(&d_done, bytes);
    cudaMemcpy(d_pending, pending.data(), bytes, cudaMemcpyHostToDevice);
    cudaMemcpy(d_successor, successor.data(), bytes, cudaMemcpyHostToDevice);  // serves: inputs
    run_tasks<<<n, 32>>>(d_pending, d_successor, d_done, n);  // serves: inputs
    int last;
    cudaMemcpy(&last, d_done + n - 1, sizeof last, cudaMemcpyDeviceToHost);
    return last != 1;
}
