// Each tile of a 2D grid waits for the tiles above it and to its left. The host marks the border.
#include <vector>

__global__ void sweep(volatile int *done, volatile int *value, int pitch) {
    int x = blockIdx.x + 1;  // serves: left up
    int y = blockIdx.y + 1;  // serves: left up
    if (threadIdx.x == 0) {
        while (done[y * pitch + x - 1] == 0) {}  // waits: left
        while (done[(y - 1) * pitch + x] == 0) {}  // waits: up
        value[y * pitch + x] = value[y * pitch + x - 1] + 1;
        // return if: x == 2 && y == 2
        __threadfence();
        done[y * pitch + x] = 1;  // serves: left up
    }
}

int main() {
    const int side = 3;
    const int pitch = side + 1;
    std::vector<int> border(pitch * pitch);
    for (int i = 0; i < pitch; i++) {  // serves: left up
        border[i] = 1;  // serves: up
        border[i * pitch] = 1;  // serves: left
    }
    int *done, *value;
    cudaMalloc(&done, 64 * sizeof(int));
    cudaMalloc(&value, 64 * sizeof(int));
    cudaMemset(value, 0, 64 * sizeof(int));
    cudaMemcpy(done, border.data(), border.size() * sizeof(int), cudaMemcpyHostToDevice);  // serves: left up
    dim3 grid(3, 3);
    sweep<<<grid, 32>>>(done, value, pitch);
    int h;
    cudaMemcpy(&h, value + 15, sizeof h, cudaMemcpyDeviceToHost);
    return h != 3;
}
