// Newton's method, to a tolerance that is in constant memory.
struct Settings {
    float tolerance;
    float damping;
};
__constant__ Settings settings;

__global__ void roots(float *out) {
    float target = 2.0f + threadIdx.x;
    float x = target;
    float error;
    do {  // waits: converge
        float better = 0.5f * (x + target / x);  // serves: converge
        x += settings.damping * (better - x);  // serves: converge
        error = fabsf(x * x - target);  // serves: converge
    } while (error > settings.tolerance);  // waits: converge
    out[threadIdx.x] = x;
}

int main() {
    Settings chosen;
    chosen.tolerance = 1e-3;  // serves: converge
    chosen.damping = 0.9f;  // serves: converge
    cudaMemcpyToSymbol(settings, &chosen, sizeof chosen);  // serves: converge
    float *out;
    cudaMalloc(&out, 32 * sizeof(float));
    roots<<<1, 32>>>(out);
    float h;
    cudaMemcpy(&h, out + 2, sizeof h, cudaMemcpyDeviceToHost);
    return h < 1.99f || h > 2.01f;
}
