// Inference starts at once and waits for a weight that another stream reads from slow storage.
#include <cstdio>
#include <unistd.h>

__global__ void infer(const volatile int *weight, int *out) {
    int w;
    do w = *weight; while (w == 0);
    out[threadIdx.x] = w * threadIdx.x;
}

static void CUDART_CB read_from_storage(void *staging) {
    usleep(1200 * 1000);
    *static_cast<int *>(staging) = 7;
}

int main() {
    int host[64], *staging, *weight, *out;
    cudaMallocHost(&staging, sizeof(int));
    cudaMalloc(&weight, sizeof(int));
    cudaMalloc(&out, sizeof host);
    cudaMemset(weight, 0, sizeof(int));
    cudaDeviceSynchronize();
    cudaStream_t compute, upload;
    cudaStreamCreateWithFlags(&compute, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&upload, cudaStreamNonBlocking);
    infer<<<1, 64, 0, compute>>>(weight, out);
    cudaLaunchHostFunc(upload, read_from_storage, staging);
    cudaMemcpyAsync(weight, staging, sizeof(int), cudaMemcpyHostToDevice, upload);
    cudaStreamSynchronize(compute);
    cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
    printf("%d %d\n", host[9], host[63]);
}
