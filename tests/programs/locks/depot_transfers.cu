// Moves stock between depots. Locks are taken in depot order, one for each depot.
#include <cstdio>

struct Depot { unsigned long long holder; long long stock; };

template <class T> struct Guard {
    T &item;
    __device__ Guard(T &t, unsigned long long me) : item(t) {
        while (atomicCAS(&item.holder, 0ull, me) != 0ull) {}
        __threadfence();
    }
    __device__ ~Guard() {
        __threadfence();
        atomicExch(&item.holder, 0ull);
    }
};

__global__ void transfer(Depot *depots, const int2 *orders) {
    if (threadIdx.x % warpSize) return;
    int id = (blockIdx.x * blockDim.x + threadIdx.x) / warpSize;
    int2 o = orders[id];

    Guard<Depot> first(depots[min(o.x, o.y)], id + 1);
    Guard<Depot> second(depots[max(o.x, o.y)], id + 1);
    volatile Depot *d = depots;
    d[o.x].stock -= id + 1;
    d[o.y].stock += id + 1;
}

int main() {
    int2 orders[12], *dOrders;
    for (int i = 0; i < 12; ++i) orders[i] = make_int2(i % 8, i * i % 8);
    Depot depots[8] = {}, *dDepots;
    cudaMalloc(&dOrders, sizeof orders);
    cudaMalloc(&dDepots, sizeof depots);
    cudaMemcpy(dOrders, orders, sizeof orders, cudaMemcpyHostToDevice);
    cudaMemcpy(dDepots, depots, sizeof depots, cudaMemcpyHostToDevice);
    transfer<<<3, 128>>>(dDepots, dOrders);
    cudaMemcpy(depots, dDepots, sizeof depots, cudaMemcpyDeviceToHost);
    printf("%lld %lld %lld %lld\n", depots[0].stock, depots[1].stock, depots[2].stock, depots[3].stock);
}
