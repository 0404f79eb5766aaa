__global__ void relax(volatile int *step) {
    int me = blockIdx.x, left = max(me - 1, 0), right = min(me + 1, (int)gridDim.x - 1);
    for (int now = 0; now < (me == 5 ? 20 : 30); ++now) {
        while (step[left] < now || step[right] < now) __nanosleep(100);
        step[me] = now + 1;
    }
}

int main() {
    int *words;
    cudaMalloc(&words, 6 * sizeof(int));
    cudaMemset(words, 0, 6 * sizeof(int));
    relax<<<6, 1>>>(words);
    cudaDeviceSynchronize();
}
