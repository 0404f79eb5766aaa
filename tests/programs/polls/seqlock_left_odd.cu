__global__ void publish_and_read(volatile unsigned *version, volatile float *value, float *seen) {
    if (blockIdx.x == 0) {
        *version += 1;
        if (*value >= 0) return;
        *version += 1;
        return;
    }
    __nanosleep(500000);
    unsigned before;
    float copy;
    do {
        before = *version;
        copy = *value;
    } while ((before & 1) || before != *version);
    *seen = copy;
}

int main() {
    unsigned *version;
    float *values;
    cudaMalloc(&version, sizeof(unsigned));
    cudaMalloc(&values, 2 * sizeof(float));
    cudaMemset(version, 0, sizeof(unsigned));
    cudaMemset(values, 0, 2 * sizeof(float));
    publish_and_read<<<2, 1>>>(version, values, values + 1);
    cudaDeviceSynchronize();
}
