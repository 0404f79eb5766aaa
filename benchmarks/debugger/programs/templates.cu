namespace maths {
template <typename T, int N> struct Row { T items[N]; };
template <typename T> __device__ T dot(const T *left, const T *right, int count) {
    T total = 0;
    for (int k = 0; k < count; k++) {
        T term = left[k] * right[k];
        total += term;
    }
    return total;
}
}
template <typename T> struct Pair { T first, second; };
template <typename T, int TILE> __global__ void multiply(T *out, T scale) {
    __shared__ T tile[TILE][TILE];
    extern __shared__ int marks[];
    int row = threadIdx.y, column = threadIdx.x;
    T weights[TILE];
    for (int w = 0; w < TILE; w++) weights[w] = scale / (w + 1);
    tile[row][column] = row - column * scale;
    marks[row * TILE + column] = column;
    __syncthreads();
    Pair<T> ends{tile[row][0], tile[row][TILE - 1]};
    size_t at = (size_t)row * TILE + column;
    T sum = maths::dot(tile[row], weights, TILE);
    out[at] = sum + ends.first;
}
int main() {
    double *out;
    cudaMalloc(&out, 64 * sizeof(double));
    multiply<double, 8><<<1, dim3(8, 8), 256>>>(out, 0.3);
    cudaDeviceSynchronize();
}
