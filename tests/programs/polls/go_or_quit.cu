__global__ void server(volatile int *go, volatile int *quit, int *out) {
    while (*go == 0 && *quit == 0) __nanosleep(100);
    if (*go) *out = 7;
}
int main() { int *m; cudaMallocManaged(&m, 12); m[0] = m[1] = m[2] = 0;
    server<<<1, 1>>>(m, m + 1, m + 2);
    cudaDeviceSynchronize();
    m[0] = 1; }
