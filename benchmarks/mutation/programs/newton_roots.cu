// Square roots by Newton's method, until every lane of the warp has converged.
__global__ void roots(float *out, float tolerance) {
    float a = threadIdx.x + 2.0f;
    float x = a;
    float error = 1.0f;
    while (__any_sync(0xffffffff, error > tolerance)) {  // waits: converge
        float next = 0.5f * (x + a / x);  // serves: converge
        error = fabsf(next * next - a);  // serves: converge
        x = next;  // serves: converge
    }
    out[threadIdx.x] = x;
}

int main() {
    float *out;
    cudaMalloc(&out, 64 * sizeof(float));
    float tolerance = 1e-3f;  // serves: converge
    roots<<<1, 64>>>(out, tolerance);
    float h;
    cudaMemcpy(&h, out + 7, sizeof h, cudaMemcpyDeviceToHost);
    return h < 2.99f || h > 3.01f;
}
