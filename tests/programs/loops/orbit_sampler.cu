// Integrates each satellite over a window of 100 seconds from its own epoch.
#include <cstdio>

using Seconds = float;
struct State { float x, v; int steps; };

template <typename Force>
__device__ State integrate(Seconds from, Seconds to, Seconds dt, Force force) {
    State s{1.f, 0.f, 0};
    for (Seconds t = from; t < to; t += dt) {
        s.v += force(s.x) * float(dt);
        s.x += s.v * float(dt);
        ++s.steps;
    }
    return s;
}

__global__ void propagate(const int *epoch, float dt, State *out) {
    const int i = threadIdx.y * blockDim.x + threadIdx.x;
    out[i] = integrate(epoch[i], epoch[i] + 100, dt, [](float x) { return -0.01f * x; });
}

int main() {
    int epoch[64], *dEpoch;
    for (int i = 0; i < 64; ++i) epoch[i] = 3600 * i;
    epoch[37] = 16777200;
    State out[64], *dOut;
    cudaMalloc(&dEpoch, sizeof epoch);
    cudaMalloc(&dOut, sizeof out);
    cudaMemcpy(dEpoch, epoch, sizeof epoch, cudaMemcpyHostToDevice);
    propagate<<<1, dim3(8, 8)>>>(dEpoch, 1.f, dOut);
    cudaMemcpy(out, dOut, sizeof out, cudaMemcpyDeviceToHost);
    printf("%d %d\n", out[0].steps, out[37].steps);
}
