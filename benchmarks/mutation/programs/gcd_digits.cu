// Each thread takes a greatest common divisor and its sum of digits, and the block adds them up.
__device__ int gcd(int a, int b) {
    while (a != b) {  // waits: euclid
        if (a > b) {  // serves: euclid
            a -= b;  // serves: euclid
        } else {
            b -= a;  // serves: euclid
        }
    }
    return a;
}

__global__ void digit_sums(int *total, int other) {
    __shared__ int sum;
    if (threadIdx.x == 0) sum = 0;
    __syncthreads();
    int number = threadIdx.x + 1;  // serves: euclid
    unsigned rest = gcd(number, other);
    int digits = 0;
    while (rest > 0) {  // waits: digits
        digits += rest % 10;
        rest /= 10;  // serves: digits
    }
    atomicAdd(&sum, digits);
    __syncthreads();
    if (threadIdx.x == 0) *total = sum;
}

int main() {
    int *total;
    cudaMalloc(&total, sizeof(int));
    digit_sums<<<1, 32>>>(total, 13);
    int h;
    cudaMemcpy(&h, total, sizeof h, cudaMemcpyDeviceToHost);
    return h != 38;
}
