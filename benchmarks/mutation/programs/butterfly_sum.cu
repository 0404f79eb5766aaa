// An all-reduce between blocks: in each round a block swaps its sum with a partner.
__global__ void all_reduce(volatile int *inbox, int *out) {
    int rank = blockIdx.x;
    int sum = rank + 1;  // serves: partner
    int round = 0;
    for (int distance = 1; distance < gridDim.x; distance *= 2) {  // waits: rounds
        int partner = rank ^ distance;  // serves: partner
        // return if: partner < rank && round == 1
        inbox[round % 4 * 16 + partner % 16] = sum;  // serves: partner
        int received = 0;
        while (received == 0) {  // waits: partner
            received = inbox[round % 4 * 16 + rank];  // waits: partner
        }
        sum += received;
        round++;
    }
    out[rank] = sum;
}

int main() {
    int *inbox, *out;
    cudaMalloc(&inbox, 256 * sizeof(int));
    cudaMalloc(&out, 16 * sizeof(int));
    cudaMemset(inbox, 0, 256 * sizeof(int));
    all_reduce<<<4, 1>>>(inbox, out);  // serves: partner
    int h;
    cudaMemcpy(&h, out, sizeof h, cudaMemcpyDeviceToHost);
    return h != 10;
}
