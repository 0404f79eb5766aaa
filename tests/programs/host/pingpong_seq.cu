#include <cstdio>
struct Mail { volatile int req; int pad[15]; volatile int ack; };
__global__ void echo(Mail *m, int rounds) {
    for (int r = 1; r <= rounds; r++) {
        while (m->req < r) {}
        m->ack = r - 1;
        __threadfence_system();
    }
}
int main() {
    Mail *m;
    cudaHostAlloc(&m, sizeof *m, cudaHostAllocMapped);
    m->req = 0; m->ack = 0;
    echo<<<1, 1>>>(m, 5);
    for (int r = 1; r <= 5; r++) {
        m->req = r;
        while (m->ack != r) {}
    }
    cudaDeviceSynchronize();
    puts("5 rounds");
}
