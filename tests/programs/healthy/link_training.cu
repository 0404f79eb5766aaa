// Polls a link's status register, keeping the number of tries where a monitor could read it.
#include <stdio.h>

struct Link { unsigned short status; unsigned tries; };

__global__ void train(volatile Link *link, unsigned limit)
{
retry:
    if (link->status & 0x8000) return;
    __nanosleep(600000);
    link->tries = link->tries + 1;
    if (link->tries < limit) goto retry;
}

int main(void)
{
    Link host, *link;
    cudaMalloc(&link, sizeof host);
    cudaMemset(link, 0, sizeof host);
    train<<<1, 1>>>(link, 2000);
    cudaMemcpy(&host, link, sizeof host, cudaMemcpyDeviceToHost);
    printf("link %s after %u tries\n", host.status ? "up" : "down", host.tries);
    return 0;
}
