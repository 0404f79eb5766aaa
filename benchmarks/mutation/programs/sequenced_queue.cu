// A bounded queue for many producers and consumers, with a sequence number in each cell.
constexpr unsigned CAPACITY = 4;

template <typename T>
struct Channel {
    unsigned pushed, popped;
    volatile unsigned turn[2 * CAPACITY];
    volatile T cell[2 * CAPACITY];

    __device__ void push(T value) {
        unsigned n = atomicAdd(&pushed, 1);  // serves: vacant filled
        unsigned i = n % CAPACITY;
        while (turn[i] != n) {}  // waits: vacant
        cell[i] = value;
        __threadfence();
        turn[i] = n + 1;  // serves: filled
    }

    __device__ T pop() {
        unsigned n = atomicAdd(&popped, 1);  // serves: vacant filled
        unsigned i = n % CAPACITY;
        while (turn[i] != n + 1) {}  // waits: filled
        T value = cell[i];
        __threadfence();
        turn[i] = n + CAPACITY;  // serves: vacant
        return value;
    }
};

__global__ void traffic(Channel<int> *channel, int *sum) {
    for (int k = 0; k < 5; k++) {
        if (blockIdx.x < 2) {  // serves: vacant filled
            // return if: k == 4
            channel->push(k);  // waits: vacant filled
        } else {
            atomicAdd(sum, channel->pop());  // waits: vacant filled
        }
    }
}

int main() {
    Channel<int> start = {};
    for (unsigned i = 0; i < CAPACITY; i++) {
        start.turn[i] = i;  // serves: vacant
    }
    Channel<int> *channel;
    int *sum;
    cudaMalloc(&channel, sizeof start);
    cudaMalloc(&sum, sizeof(int));
    cudaMemcpy(channel, &start, sizeof start, cudaMemcpyHostToDevice);
    cudaMemset(sum, 0, sizeof(int));
    traffic<<<4, 1>>>(channel, sum);  // serves: vacant filled
    int h;
    cudaMemcpy(&h, sum, sizeof h, cudaMemcpyDeviceToHost);
    return h != 20;
}
