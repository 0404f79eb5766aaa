__global__ void wait_for_point(const float2 *point, float *length) {
    float2 value;
    do {
        value = __ldcv(point);
    } while (value.x == 0.f || value.y == 0.f);
    *length = hypotf(value.x, value.y);
}

int main() {
    float2 *point;
    float *length;
    cudaMalloc(&point, sizeof *point);
    cudaMalloc(&length, sizeof *length);
    cudaMemset(point, 0, sizeof *point);
    wait_for_point<<<1, 1>>>(point, length);
    cudaDeviceSynchronize();
}
