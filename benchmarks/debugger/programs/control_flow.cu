__device__ __forceinline__ int clamped(int value, int limit) {
    int result = value;
    if (value > limit) {
        result = limit;
        return result;
    }
    result += 1;
    return result;
}
__device__ __forceinline__ int doubled(int input) {
    int inner = clamped(input, 4);
    return 2 * inner;
}
__device__ long long fibonacci(int n, int depth) {
    if (n < 2) return n;
    long long left = fibonacci(n - 1, depth + 1);
    long long right = fibonacci(n - 2, depth + 1);
    return left + right;
}
__global__ void wander(int *out, int n) {
    int me = threadIdx.x;
    int a = me, b = 10, found = -1;
    bool is_odd = me % 2 == 1;
    bool done = false;
    unsigned char wraps = 254;
    if (is_odd) {
        n = n * 2;
        a = 7;
    } else {
        b = -b;
    }
    out[me] = a;
    while (!done) {
        int swapped = a;
        a = b;
        b = swapped;
        wraps++;
        done = wraps == 1;
        out[me] += done;
    }
    for (int i = 0; i < n; i++) {
        if (i == me) {
            found = i;
            continue;
        }
        if (i > 2) {
            found += 100;
            break;
        }
        int a = doubled(i + 3);
        out[me] += a;
    }
    switch (me) {
    case 0:
        found *= 3;
        break;
    default:
        b = found;
    }
    do {
        n--;
        is_odd = !is_odd;
    } while (n > 3);
    long long big = fibonacci(4 + me % 2, 0) << 40;
    out[me] = big >> 40;
}
int main() {
    int *out;
    cudaMalloc(&out, 256);
    wander<<<1, 40>>>(out, 5);
    cudaDeviceSynchronize();
}
