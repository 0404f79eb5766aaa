// Decoupled look-back: a tile walks left over its neighbours' sums until it finds a whole prefix.
enum Status { PENDING, PARTIAL, COMPLETE };

struct Tile {
    int status;
    int partial;
    int prefix;
};

__global__ void scan_tiles(volatile Tile *tiles, int *counter) {
    if (threadIdx.x != 0) return;
    int id = atomicAdd(counter, 1);  // serves: status
    int own = id + 1;
    // return if: id == 2
    tiles[id].partial = own;
    __threadfence();
    tiles[id].status = PARTIAL;
    int before = 0;
    int p = id - 1;  // serves: status walk
    while (p >= 0) {  // waits: walk
        int status;
        do {  // waits: status
            status = tiles[p].status;  // waits: status
        } while (status == PENDING);  // waits: status
        before += status == COMPLETE ? tiles[p].prefix : tiles[p].partial;
        if (status == COMPLETE) break;
        p--;  // serves: walk
    }
    tiles[id].prefix = before + own;
    __threadfence();
    tiles[id].status = COMPLETE;
}

int main() {
    Tile *tiles;
    int *counter;
    cudaMalloc(&tiles, 32 * sizeof(Tile));
    cudaMalloc(&counter, sizeof(int));
    for (int pass = 0; pass < 2; pass++) {
        cudaMemset(tiles, 0, 32 * sizeof(Tile));
        cudaMemset(counter, 0, sizeof(int));  // serves: status
        scan_tiles<<<6, 32>>>(tiles, counter);
    }
    Tile h;
    cudaMemcpy(&h, tiles + 5, sizeof h, cudaMemcpyDeviceToHost);
    return h.prefix != 21;
}
